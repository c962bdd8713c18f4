import { note } from "../print.js";
import { style } from "../style.js";
import { count } from "./format.js";
import { LiveLines } from "./live-lines.js";

const EVERY_MS = { terminal: 100, plain: 2000 };

/** Shows on stderr how many of `total` are done, until the function that it returns is called. */
export function showCount(done: () => number, total: number): () => void {
  const live = process.stderr.isTTY ? new LiveLines() : undefined;
  const line = (): string => style.dim(`${count(done())} of ${count(total)}`);
  const timer = setInterval(() => (live ? live.draw([line()]) : note(line())), EVERY_MS[live ? "terminal" : "plain"]);
  return () => {
    clearInterval(timer);
    live?.close();
  };
}
