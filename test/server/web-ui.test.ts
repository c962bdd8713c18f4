// @module-tag temporal
// @module-tag chromium
// `WEB_UI_SCREENSHOTS=docs/images npx vitest run test/server/web-ui` takes the documentation's pictures again.
import { copyFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { programPath } from "../support/programs.js";
import { eventually, runPerdure, scratchFolder, startPerdure } from "./processes.js";

const example = resolve("examples/licence-audit/workflow.ts");
const input = JSON.stringify({ allowed: ["MIT", "ISC", "Apache-2.0"] });

async function openPage() {
  const browser = await chromium.launch({
    executablePath: programPath("chromium"),
    // The Web UI would fetch news and fonts. No name but the loopback address resolves.
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1680, height: 1100 }, reducedMotion: "reduce" });
  page.setDefaultTimeout(60_000);
  return page;
}

test("the Web UI shows a run by its workflow's id, with its steps and its open gate", async () => {
  const page = await openPage();
  const expectText = (...texts: string[]) =>
    eventually(async () => {
      // The UI draws Markdown, as the gates are, in frames.
      const shown = await Promise.all(page.frames().map((frame) => frame.locator("body").innerText()));
      for (const text of texts) expect(shown.join("\n")).toContain(text);
    });
  const screenshot = async (name: string) => {
    if (process.env.WEB_UI_SCREENSHOTS) await page.screenshot({ path: join(process.env.WEB_UI_SCREENSHOTS, name) });
  };

  const cwd = scratchFolder();
  const env = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS!, PERDURE_TASK_QUEUE: "audits" };
  copyFileSync("package-lock.json", join(cwd, "package-lock.json"));
  const parked = await runPerdure(["run", example, "--id", "audit-42", "--input", input], { cwd, env });
  expect(parked.code, parked.stderr).toBe(3);
  startPerdure(["worker", example], { cwd, env }); // The UI gets the gates from a query, which needs one.

  const query = encodeURIComponent('PerdureStatus="approval_required" AND TaskQueue="audits"');
  await eventually(async () => {
    const response = await fetch(`${process.env.TEST_TEMPORAL_UI}/api/v1/namespaces/default/workflows?query=${query}`);
    expect(await response.text()).toContain("audit-42");
  });
  await page.goto(`${process.env.TEST_TEMPORAL_UI}/namespaces/default/workflows?query=${query}`);
  await page.getByRole("link", { name: "audit-42" }).first().click();
  await expectText("licence-audit", "lockfile.list • packages", "licences", "report.write • exceptions/draft");

  await page.getByRole("tab", { name: "User Metadata" }).click();
  await expectText("exceptions/review", "outside the allowed list? BSD-3-Clause (", "Signal approve with");
  await screenshot("web-ui-gate.png");

  const approved = await runPerdure(["approve", "audit-42", "--who", "legal"], { cwd, env });
  expect(approved.code, approved.stderr).toBe(0);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await expectText("Completed", "report.write • report");
  await screenshot("web-ui.png");
}, 600_000);
