import { closeSync, openSync, readSync } from "node:fs";

/** Creates the file that the tools append to. `read` gives all that it holds by now, and reads only what is new. */
export function openExecutionLog(path) {
  const file = openSync(path, "w+");
  const buffer = Buffer.alloc(65_536);
  const executions = [];
  let partial = "";
  return {
    path,
    read() {
      for (let size = readSync(file, buffer); size > 0; size = readSync(file, buffer)) {
        const lines = (partial + buffer.toString("latin1", 0, size)).split("\n");
        partial = lines.pop();
        executions.push(...lines.map((line) => JSON.parse(line)));
      }
      return executions;
    },
    close: () => closeSync(file),
  };
}
