import type { Command } from "commander";
import { pauseCommand } from "../pause-command.js";

export default function unpause(command: Command): void {
  command.summary("let paused runs go on").description("Let a paused run go on.");
  pauseCommand(command, "unpause");
}
