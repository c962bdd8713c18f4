// @module-tag temporal
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { closedAddress, gatesOf, root, useQueue } from "../client/harness.js";
import { programPath } from "../support/programs.js";
import { until } from "../support/until.js";
import { command, emptyProject, install, outsideEnv } from "./outside.js";

const example = join(root, "examples/inbox");
const timeout = 600_000;

/** On the embedded server, as a new user would: park at the gate, approve, and go on. */
async function runThroughGate(folder: string) {
  cpSync(join(example, "workflows"), join(folder, "workflows"), { recursive: true });
  const perdure = ["npx", "--no", "perdure"];
  const run = [...perdure, "run", "workflows/refund.ts", "--id", "first"];
  await command(folder, [...run, "--input", '{"order":"A-1","dollars":12}'], 3);
  await command(folder, [...perdure, "approve", "first", "--step", "review", "--who", "finance"]);
  expect(JSON.parse(await command(folder, run))).toMatchObject({ approvedBy: "finance" });
  expect(readFileSync(join(folder, "refunds.jsonl"), "utf8")).toBe('{"order":"A-1","dollars":12}\n');
}

describe("the tarball", () => {
  const [folder, stage] = [emptyProject(), emptyProject()];
  const { client, env } = useQueue("next");
  let tarball: string;

  beforeAll(async () => {
    // npm 10 runs `prepare` in spite of --ignore-scripts. In the checkout, that would remove dist/ under other tests.
    for (const name of ["package.json", "README.md", "dist"])
      cpSync(join(root, name), join(stage, name), { recursive: true });
    mkdirSync(join(stage, "scripts"));
    writeFileSync(join(stage, "scripts/build.mjs"), "");
    const packed = await command(stage, ["npm", "pack", "--silent", "--pack-destination", folder]);
    tarball = `./${packed.trim()}`;
    await install(folder, tarball);
  }, timeout);

  /** Starts a program that is installed in the folder, and waits until it says `ready`. */
  async function serve(program: string, args: string[], ready: string) {
    const options = { cwd: folder, env: { ...outsideEnv, ...env } };
    const child = spawn(process.execPath, [join("node_modules/.bin", program), ...args], options);
    const exited = once(child, "exit");
    onTestFinished(async () => void (child.kill("SIGKILL") && (await exited)));
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    await until(() => output.includes(ready) || child.exitCode !== null);
    expect(output).toContain(ready);
  }

  test("passes publint, and attw as an ESM package", async () => {
    const file = join(folder, tarball);
    expect(await command(root, ["npx", "--no", "--", "publint", "--strict", file])).toContain("All good");
    expect(await command(root, ["npx", "--no", "--", "attw", file, "--profile", "esm-only"])).toContain(
      "perdure/client",
    );
  });

  // First, while the folder holds nothing that could stand in for a dependency that the package forgot.
  test("installed in an empty folder, runs a workflow through a gate", { timeout }, () => runThroughGate(folder));

  test("in a Next build, serves the console, which approves a gate and follows its run, and bundles no driver", {
    timeout,
    tags: ["chromium"],
  }, async () => {
    cpSync(example, folder, { recursive: true });
    await install(folder, tarball);
    await command(folder, ["npm", "run", "build"]);

    const bundled = readdirSync(join(folder, ".next/server"), { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith(".js"))
      .map((file) => readFileSync(join(folder, ".next/server", file), "utf8"));
    const isBundled = (text: string) => bundled.some((code) => code.includes(text));
    // Text of the console, of the client, of the example's driver, and of the worker.
    const texts = ["waits for you", "PerdureStatus", "refunds.jsonl", "no workflow found"];
    expect(texts.map(isBundled)).toEqual([true, true, false, false]);

    const address = await closedAddress();
    const [hostname, port] = address.split(":");
    await Promise.all([
      serve("next", ["start", "--hostname", hostname, "--port", port], "Ready"),
      serve("perdure", ["worker", "workflows"], "Serving"),
    ]);
    const browser = await chromium.launch({ executablePath: programPath("chromium"), args: ["--disable-gpu"] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    page.setDefaultTimeout(80_000);

    await client.start("refund", { order: "<b>B-2</b>", dollars: 7 }, { id: "refund-by-client" });
    const body = JSON.stringify({ workflow: "refund", input: { order: "C-3", dollars: 40 }, id: "refund/C-3" });
    expect((await fetch(`http://${address}/perdure/api/runs`, { method: "POST", body })).status).toBe(201);
    await page.goto(`http://${address}/perdure`);
    const prompts = () => page.locator("article h2").allTextContents();
    const listed = await until(
      () => page.reload().then(prompts),
      (all) => all.length === 2,
    );
    expect(listed).toEqual(["Refund $40 on order C-3?", "Refund $7 on order <b>B-2</b>?"]);

    const run = await browser.newPage();
    await run.goto(`http://${address}/perdure/runs/refund%2FC-3`);
    await run.getByText("Approval required").waitFor();

    const gate = page.locator("article", { hasText: "C-3" });
    await gate.getByLabel("Note").fill("as agreed");
    await gate.getByRole("button", { name: "Approve" }).click();
    await page.getByText("You have approved.").waitFor();
    await run.locator(".title", { hasText: "Succeeded" }).waitFor({ timeout: 80_000 });
    expect(await prompts()).toEqual(listed.slice(1));
    expect((await client.result("refund/C-3")).outputs.result).toMatchObject({
      approvedBy: "ann",
      note: "as agreed",
    });
    await gatesOf(client, "refund-by-client");
  });
});

describe("a local git URL", { tags: ["git"] }, () => {
  const [repository, folder] = [emptyProject(), emptyProject()];

  test("installed in an empty folder, builds itself and runs a workflow through a gate", { timeout }, async () => {
    // A commit of the files as they are, which the checkout's own HEAD may not be.
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    const git = ["git", "--git-dir", join(repository, ".git"), "--work-tree", root, ...identity];
    await command(repository, ["git", "init", "--quiet"]);
    await command(root, [...git, "add", "--all"]);
    await command(root, [...git, "commit", "--quiet", "--no-verify", "--message", "Snapshot"]);

    await install(folder, `git+${pathToFileURL(repository)}`);
    await runThroughGate(folder);
  });
});
