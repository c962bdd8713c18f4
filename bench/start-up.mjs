// `perdure run` of one step, from start to exit, with the embedded server.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { figure, median, table } from "./report.mjs";

export function startUp({ home }) {
  const [main, file] = ["../dist/cli/main.js", "workflows.ts"].map((path) =>
    fileURLToPath(new URL(path, import.meta.url)),
  );
  const env = { ...process.env, PERDURE_HOME: join(home, "start-up") };
  const seconds = Array.from({ length: 6 }, () => {
    const start = performance.now();
    const output = execFileSync(process.execPath, [main, "run", file, "-w", "sequence-1-activity", "--json"], {
      env,
      stdio: "pipe",
    });
    if (JSON.parse(output).outputs.result !== 1) throw new Error(`the run gave ${output}`);
    return (performance.now() - start) / 1_000;
  });
  table("Command", "First time, s", "After that, s")(
    "`perdure run` of one step",
    figure(seconds[0]),
    figure(median(seconds.slice(1))),
  );
}
