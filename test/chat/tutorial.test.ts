// @module-tag temporal
// @module-tag chromium
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { lines, useEndpoint } from "../agents/endpoint.js";
import { main, root, useQueue } from "../client/harness.js";
import { linkPackages } from "../support/compile.js";
import { programPath } from "../support/programs.js";
import { until } from "../support/until.js";

const blocks = [...readFileSync(join(root, "docs/tutorial.md"), "utf8").matchAll(/^```(.*)\n([\s\S]*?)^```$/gm)];

const queue = useQueue("tutorial");
const model = await useEndpoint();
const shop = join(queue.folder, "shop");
const env: NodeJS.ProcessEnv = { ...process.env, ...queue.env, PORT: "0", NO_COLOR: "1", NODE_ENV: undefined };

/** Goes through the page's blocks: it saves each file, takes each `export`, and yields each other command. */
function* commandsOfPage() {
  for (const [, info, text] of blocks) {
    const file = /file=(\S+)/.exec(info!)?.[1];
    if (file !== undefined) {
      mkdirSync(dirname(join(shop, file)), { recursive: true });
      writeFileSync(join(shop, file), text!);
      continue;
    }
    for (const line of text!.trim().split("\n")) {
      const [, name, value] = /^export (\w+)=(.*)/.exec(line) ?? [];
      if (name === undefined) yield line;
      else env[name] = value;
    }
  }
}

const commands = commandsOfPage();

function next(start: string): string {
  const command = commands.next().value ?? "";
  expect(command.slice(0, start.length)).toBe(start);
  return command;
}

const run = async (start: string, cwd = shop) =>
  (await promisify(execFile)("sh", ["-c", next(start)], { cwd, env })).stdout;

/** Leaves a command running. `says` waits until it has printed something. */
function leave(start: string) {
  const child = spawn("sh", ["-c", next(start)], { cwd: shop, env, detached: true });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const closed = once(child, "close");
  let stopping: Promise<unknown> | undefined;
  const stop = () => (stopping ??= Promise.all([closed, child.exitCode ?? process.kill(-child.pid!, "SIGKILL")]));
  onTestFinished(async () => void (await stop()));
  const says = async (pattern: RegExp) =>
    pattern.exec(
      await until(
        () => output,
        (all) => pattern.test(all),
      ),
    )![0];
  return { says, stop };
}

/** Does what `npm install` would, with links to this checkout's packages in place of downloads. */
function install() {
  const named = next("npm install").split(" ").slice(2);
  const modules = join(shop, "node_modules");
  for (const spec of named) {
    const [, name = "", major = ""] = /^(.[^@]*)@?(.*)$/.exec(spec)!;
    const { version } = JSON.parse(readFileSync(join(root, "node_modules", name, "package.json"), "utf8"));
    expect(version.startsWith(major), spec).toBe(true);
    mkdirSync(dirname(join(modules, name)), { recursive: true });
    symlinkSync(join(root, "node_modules", name), join(modules, name));
  }
  if (existsSync(join(modules, "perdure"))) return;
  linkPackages(shop, ["zod", "vitest", "@types"]);
  mkdirSync(join(modules, ".bin"));
  symlinkSync(main, join(modules, ".bin/perdure"));
  for (const name of ["vitest", "vite", "jiti"])
    symlinkSync(join(root, "node_modules/.bin", name), join(modules, ".bin", name));
}

const call = (name: string, input: object) => ({ toolCalls: [{ name, input }] });

test("the tutorial's files and commands lead to a deployed chat with approvals", async () => {
  const clone = join(queue.folder, "clone");
  mkdirSync(clone);
  symlinkSync(join(root, "dist"), join(clone, "dist"));
  await run("node dist/cli/main.js init", clone);
  next("cd ../shop");
  install();
  expect(JSON.parse(await run("npx perdure run"))).toMatchObject({ item: "Kettle" });

  model.play([call("orders_find", { order: "A-1" }), "A kettle.", "40 dollars."]);
  expect(await run("npx perdure run")).toContain("A kettle.");
  expect(await run("npx perdure run")).toContain("40 dollars.");
  expect(lines(model.requests[2])).toContain("assistant: A kettle.");
  expect(await run("npm test")).toMatch(/Tests +3 passed \(3\)/);

  install();
  const dev = leave("npx perdure dev");
  await run("npx vite build");
  const server = leave("npx jiti server.ts");
  const browser = await chromium.launch({ executablePath: programPath("chromium"), args: ["--disable-gpu"] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ httpCredentials: { username: "ada", password: env.SHOP_PASSWORD! } });
  page.setDefaultTimeout(80_000);
  async function say(text: string) {
    await page.getByLabel("Message").fill(text);
    await page.getByRole("button", { name: "Send" }).click();
  }
  await dev.says(/Serving/);
  const address = await server.says(/http\S+/);
  expect(
    (await fetch(`${address}/api/chat/1/messages`, { headers: { authorization: `Basic ${btoa("ada:wrong")}` } }))
      .status,
  ).toBe(401);
  await page.goto(address);

  model.play([call("orders_cancel", { order: "A-1" }), "It is cancelled."]);
  await say("Cancel order A-1.");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.reload();
  await page.getByRole("button", { name: "Approve" }).click();
  await page.getByText("It is cancelled.").waitFor();

  model.play([call("payments_refund", { order: "A-2", dollars: 40 }), "It is refunded."]);
  await say("Refund order A-2.");
  await page.getByText("Waiting for finance").waitFor();
  await until(
    () => queue.client.pending({ approver: "finance" }),
    ({ gates }) => gates.length > 0,
  );
  const inbox = await browser.newPage();
  await inbox.goto(await dev.says(/http\S+\?token=\S+/));
  await inbox.getByRole("button", { name: "Approve" }).click();
  await page.getByText("It is refunded.").waitFor();
  expect(lines(model.requests[1])?.at(-1)).toContain("receipt");

  await Promise.all([dev.stop(), server.stop(), run("npx perdure build")]);
  const [worker, deployed] = [leave("node_modules/.bin/perdure worker"), leave("node_modules/.bin/jiti server.ts")];
  await worker.says(/Serving/);
  await page.goto(await deployed.says(/http\S+/));
  model.play(["You are welcome."]);
  await say("Thanks.");
  await page.getByText("You are welcome.").waitFor();
  expect([await page.locator("article").count(), commands.next().done]).toEqual([6, true]);
}, 400_000);
