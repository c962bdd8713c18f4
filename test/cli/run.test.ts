// @module-tag temporal
import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createClient } from "perdure/client";
import { expect, onTestFinished, test } from "vitest";
import { quote } from "../../dist/cli/shell.js";
import { gatesOf, main, useQueue, workflowsFile } from "../client/harness.js";
import { eventually, processesNaming, scratchFolder } from "../server/processes.js";
import { programPath } from "../support/programs.js";
import { launch, perdure, writeWorkflow } from "./perdure.js";

const { client, env, file, folder, taskQueue } = useQueue("run");
const place = { env, cwd: folder };
const run = (workflow: string, ...flags: string[]) => ["run", workflowsFile, "--workflow", workflow, ...flags];

/** The commands that some output offers. */
const commandsIn = (text: string) => text.match(/(?<=^ {2})node .*/gm) ?? [];
const shell = (command: string, where = place) =>
  promisify(exec)(command, { cwd: where.cwd, env: { ...process.env, ...where.env } });

test("on the embedded server, a run parks with exit code 3, and the commands that it prints finish it", {
  tags: ["ps"],
}, async () => {
  const here = { cwd: scratchFolder(), env: { CHATTY: "1" } as never };
  const [runId, mark] = ["it's $HOME; [1]", file()];
  const parked = await perdure(run("release", "--id", runId, "--json", "--input", JSON.stringify({ mark })), here);
  expect([parked.code, JSON.parse(parked.stdout).status]).toEqual([3, "approval_required"]);
  expect(parked.stderr).toMatch(/Web UI {2}http:\/\/127\.0\.0\.1:\d+\/namespaces\/default\/workflows\/it's%20/);

  const [approve, goOn] = commandsIn(parked.stderr);
  expect((await shell(approve!, here)).stderr).toContain("Queued, and not confirmed");
  const { stdout, stderr } = await shell(goOn!, here);
  expect(JSON.parse(stdout)).toEqual({ approved: true, value: { tag: "v1" } });
  expect(stderr).toMatch(/a driver's own line.*Artifacts\n {2}the mark.*succeeded/s);
  expect(readFileSync(mark, "utf8")).toBe("ran\n");
  await eventually(() => expect(processesNaming(here.cwd)).toEqual([]));
});

test("Ctrl-C detaches with 130, and run --id attaches, and parks only once the work beside the gate is done", async () => {
  const [runId, mark, until] = [`${taskQueue}-detached`, file(), file()];
  const first = launch(run("beside", "--id", runId, "--input", JSON.stringify({ mark, until })), place);
  await first.says(/… \S*slow/);
  process.kill(-first.pid, "SIGINT");
  await first.says("Detached");
  writeFileSync(until, "");
  expect((await first.done).code).toBe(130);

  const second = await perdure(["run", workflowsFile, "--id", runId, "--input", "{}"], place);
  expect(second.code).toBe(3);
  expect(second.stderr).toMatch(/--input had no effect.*✓ \S*after.*gate waits for approval/s);
  expect(readFileSync(mark, "utf8")).toBe("ran\n");
});

test("a file that does not compile, or a workflow that was not chosen, is exit code 2", async () => {
  const broken = writeWorkflow(scratchFolder(), "broken", "{{");
  const [uncompiled, unchosen] = await Promise.all([
    perdure(["run", broken], place),
    perdure(["run", workflowsFile], place),
  ]);
  expect(uncompiled).toMatchObject({ code: 2, stderr: expect.stringContaining("broken.ts") });
  expect(uncompiled.stderr).not.toMatch(/^\s+at /m);
  expect(unchosen).toMatchObject({ code: 2, stderr: expect.stringMatching(/greet.*choose one with --workflow/) });
});

test("two runs of different files at once each take their own code", async () => {
  const files = ["one", "two"].map((name) => writeWorkflow(scratchFolder(), "same-id", JSON.stringify(name)));
  const ended = await Promise.all(files.map((path) => perdure(["run", path], place)));
  expect(ended.map(({ code, stdout }) => [code, stdout])).toEqual([
    [0, "one\n"],
    [0, "two\n"],
  ]);
});

// `script` gives the command a real terminal.
test("on a terminal it asks at gates, and moves on when one is answered elsewhere", { tags: ["script"] }, async () => {
  const runId = `${taskQueue}-asked`;
  const source = join(scratchFolder(), "gates.ts");
  writeFileSync(
    source,
    `import { workflow } from "perdure";
    export default workflow({ id: "gates" })
      .approval("by-name", { prompt: "First?", approvers: ["ada", "legal"] })
      .approval("by-role", { prompt: "Second?", approvers: ["role:finance"] })
      .approval("last", { prompt: "Last?" });`,
  );
  const command = [process.execPath, main, "run", source, "--id", runId].map(quote).join(" ");
  const terminal = spawn(programPath("script"), ["-qec", command, "/dev/null"], {
    cwd: folder,
    env: { ...process.env, ...env, TERM: "xterm", NO_COLOR: "1" },
  });
  onTestFinished(() => void terminal.kill("SIGKILL"));
  const exited = once(terminal, "close");
  let screen = "";
  let read = 0;
  terminal.stdout.on("data", (text) => (screen += text));
  async function reply(question: string, answer?: string) {
    await eventually(() => expect(screen.slice(read)).toContain(question));
    read = screen.indexOf(question, read) + question.length;
    if (answer !== undefined) terminal.stdin.write(`${answer}\r`);
  }

  await reply("Approve?", "");
  await reply("Approve?", "y");
  await reply("Who are you?", "eve");
  await reply('"eve" is not an approver');
  await reply("Approve?", "yes");
  await reply("Who are you?", "ada");
  await reply("Approve?", "y");
  await reply("What is your name?", "bo");
  await reply("In which role?", "finance");
  await reply("Last?");
  expect(await gatesOf(client, runId)).toMatchObject([{ step: "last" }]);
  await client.approve(runId, { approved: false });
  await reply("approval_rejected");
  expect((await exited)[0]).toBe(1);
  expect(screen).not.toMatch(/\[\d+m/);
});

test("dev serves an edit, outlives a file that does not compile, and is found by a client with no address", async () => {
  const project = scratchFolder();
  writeWorkflow(project, "edited", '"first"');
  const dev = launch(["dev", "."], { cwd: project, env: {} });
  await dev.says("Serving edited");
  const local = createClient({ home: join(project, ".perdure") });
  onTestFinished(() => local.close());
  const result = async () => (await local.result((await local.start("edited")).runId)).outputs.result;
  expect(await result()).toBe("first");

  writeWorkflow(project, "edited", "{{");
  await dev.says(/error: .*edited\.ts.*still being served/s);
  expect(await result()).toBe("first");

  writeWorkflow(project, "edited", '"second"');
  await dev.says(/still being served.*Serving edited/s);
  expect(await result()).toBe("second");

  process.kill(-dev.pid, "SIGINT");
  expect((await dev.done).code).toBe(130);
  expect(existsSync(join(project, ".perdure/server/running.json"))).toBe(false);
});
