import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { main } from "../client/harness.js";
import { eventually, startNode } from "../server/processes.js";

type Project = { env: Record<string, string>; cwd: string };

/** Starts the command. Its `says` waits for some text on stderr. */
export function launch(args: string[], { env, cwd }: Project) {
  // Printed commands then begin with `node`, as they do outside npm.
  const running = startNode([main, ...args], { cwd, env: { ...env, npm_command: undefined as never } });
  const says = (text: string | RegExp) => eventually(() => expect(running.output.stderr).toMatch(text));
  const done = running.exited.then((code) => ({ code, ...running.output }));
  return { ...running, says, done };
}

/** Runs the command to its end. */
export function perdure(args: string[], project: Project, stdin = "") {
  const running = launch(args, project);
  running.stdin.end(stdin);
  return running.done;
}

/** Writes a workflow file whose one step gives `expression`. It imports nothing, so it loads from any folder. */
export function writeWorkflow(folder: string, id: string, expression: string) {
  const file = join(folder, `${id}.ts`);
  writeFileSync(
    file,
    `export default { id: "${id}", steps: [{ kind: "transform", id: "only", compute: () => ${expression} }] };\n`,
  );
  return file;
}
