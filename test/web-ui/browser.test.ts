// @module-tag temporal
// @module-tag chromium
// `WEB_UI_SCREENSHOTS=docs/images npx vitest run test/web-ui/browser` takes the documentation's pictures again.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { copyFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { avoidDefaultPorts, eventually, runPerdure, scratchFolder, startPerdure } from "../server/processes.js";
import { programPath } from "../support/programs.js";

const example = resolve("examples/licence-audit/workflow.ts");
const input = JSON.stringify({ allowed: ["MIT", "ISC", "Apache-2.0"] });

const runTemporal = async (...args: string[]) =>
  (await promisify(execFile)(programPath("temporal"), ["workflow", ...args], { maxBuffer: 1 << 24 })).stdout;

async function openPage() {
  const browser = await chromium.launch({
    executablePath: programPath("chromium"),
    // The Web UI would fetch news and fonts. No name but the loopback address resolves.
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1680, height: 1100 }, reducedMotion: "reduce" });
  page.setDefaultTimeout(60_000);
  const expectText = (...texts: string[]) =>
    eventually(async () => {
      // The UI draws Markdown, as the gates are, in frames.
      const shown = await Promise.all(page.frames().map((frame) => frame.locator("body").innerText()));
      for (const text of texts) expect(shown.join("\n")).toContain(text);
    });
  const screenshot = async (name: string) => {
    if (process.env.WEB_UI_SCREENSHOTS) await page.screenshot({ path: join(process.env.WEB_UI_SCREENSHOTS, name) });
  };
  return { page, expectText, screenshot };
}

test("the Web UI shows a run by its workflow's id, with its steps and its open gate", async () => {
  const { page, expectText, screenshot } = await openPage();
  const cwd = scratchFolder();
  const env = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS!, PERDURE_TASK_QUEUE: "audits" };
  copyFileSync("package-lock.json", join(cwd, "package-lock.json"));
  const parked = await runPerdure(["run", example, "--id", "audit-42", "--input", input], { cwd, env });
  expect(parked.code, parked.stderr).toBe(3);
  // The UI gets the details from a query, which needs a worker, and it asks only once.
  startPerdure(["worker", example], { cwd, env });
  await eventually(() => runTemporal("query", "-w", "audit-42", "--name", "result", "--address", env.TEMPORAL_ADDRESS));

  const query = encodeURIComponent('PerdureStatus="approval_required" AND TaskQueue="audits"');
  await eventually(async () => {
    const response = await fetch(`${process.env.TEST_TEMPORAL_UI}/api/v1/namespaces/default/workflows?query=${query}`);
    expect(await response.text()).toContain("audit-42");
  });
  await page.goto(`${process.env.TEST_TEMPORAL_UI}/namespaces/default/workflows?query=${query}`);
  await page.getByRole("link", { name: "audit-42" }).first().click();
  await expectText("licence-audit", "lockfile.list • packages", "licences", "report.write • exceptions/draft");

  await page.getByRole("tab", { name: "User Metadata" }).click();
  await expectText(
    "exceptions/review",
    "outside the allowed list? BSD-3-Clause (",
    "Signal approve with",
    "packages succeeded",
  );
  await screenshot("web-ui-gate.png");

  const approved = await runPerdure(["approve", "audit-42", "--who", "legal"], { cwd, env });
  expect(approved.code, approved.stderr).toBe(0);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await expectText("Completed", "report.write • report", "exceptions/review: awaits approval");
  await screenshot("web-ui.png");
}, 600_000);

test("the Web UI and the CLI read and answer an encrypted run through the codec server of `perdure dev`", async () => {
  const { page, expectText, screenshot } = await openPage();
  const cwd = scratchFolder();
  await avoidDefaultPorts(join(cwd, ".perdure"));
  const env = { PERDURE_ENCRYPTION_KEYS: `k1:${randomBytes(32).toString("base64")}`, PERDURE_ENCRYPTION: "required" };
  const dev = startPerdure(["dev", resolve("test/web-ui/workflows.ts"), "--port", "0"], { cwd, env });
  await eventually(() => expect(dev.output.stderr).toContain("Serving"));
  const printed = (label: string) => new RegExp(`^ *${label} +(.*)$`, "m").exec(dev.output.stderr)![1]!;

  const token = new URL(printed("console")).searchParams.get("token");
  const flags = [
    "--address",
    printed("server"),
    "--codec-endpoint",
    printed("codec server"),
    "--codec-auth",
    `Bearer ${token}`,
  ];
  const temporal = (...args: string[]) => runTemporal(...args, ...flags);
  const start = (id: string, input: object) =>
    temporal("start", "--type", "order", "--task-queue", "perdure", "-w", id, "--input", JSON.stringify(input));
  const terms = "small print ".repeat(5_000);
  await start("order-1", { card: "4242 4242" });
  await start("order-2", { terms });
  await eventually(async () =>
    expect(await temporal("query", "-w", "order-1", "--name", "result")).toContain("approval_required"),
  );
  expect(await temporal("show", "-w", "order-2", "--detailed")).toContain(terms);

  // The server's list lags behind, and the UI reads it only once. It has the two runs, and the child of each.
  await eventually(async () => expect(await temporal("count")).toContain("Total: 4"));
  const workflows = `${printed("Web UI")}/namespaces/default/workflows`;
  await page.goto(`${workflows}?query=${encodeURIComponent(printed("list query"))}`);
  await expectText("order-1", "order-2", "2 Running");

  // The console's link signs the browser in, and the Web UI sends that cookie to the codec server.
  await page.context().request.get(printed("console"), { maxRedirects: 0 });
  await page.getByRole("button", { name: "Configure Codec Server" }).click();
  const dialog = page.getByRole("dialog", { name: "Codec Server" });
  await dialog.getByText("Use my browser setting").click();
  await dialog.getByRole("textbox").fill(printed("codec server"));
  await dialog.getByText("Include cross-origin credentials").click();
  await dialog.getByRole("button", { name: "Apply" }).click();

  await page.getByRole("link", { name: "order-1" }).first().click();
  await expectText('"card": "4242 4242"', "payment/gate: awaits approval");
  await screenshot("web-ui-codec.png");
  await page.getByRole("tab", { name: "User Metadata" }).click();
  await expectText("payment/gate awaits approval: Go on?", "price succeeded", "payment running");
  await page.goto(`${workflows}/order-2`);
  await expectText("small print small print");
  await page.close();

  const decision = JSON.stringify({ approved: true, step: "payment/gate", who: "ann" });
  const receipt = await temporal("update", "execute", "-w", "order-1", "--name", "answer", "--input", decision);
  expect(receipt).toContain("outcome:taken");
  expect(await temporal("result", "-w", "order-1")).toContain('"status":"succeeded"');
}, 600_000);
