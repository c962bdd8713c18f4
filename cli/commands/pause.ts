import type { Command } from "commander";
import { pauseCommand } from "../pause-command.js";

export default function pause(command: Command): void {
  command
    .summary("keep runs from starting new steps")
    .description("Keep a run from starting any step. Calls in flight finish, and gates still take answers.");
  pauseCommand(command, "pause");
}
