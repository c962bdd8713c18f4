// @module-tag temporal
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { statusLines } from "../../dist/cli/view/status-lines.js";
import { useEndpoint } from "../agents/endpoint.js";
import { outputOf, temporalHost } from "../support/hosts.js";
import { citing, factors, NOTES, result, sha256, useWorkspaces } from "./replies.js";

const model = await useEndpoint();
const cwd = useWorkspaces()();
const host = temporalHost(fileURLToPath(new URL("workflows.ts", import.meta.url)));

it("brings evidence and artifacts to the root from children, also from the cache, and shows them", async () => {
  model.play(({ prompt }) => {
    const observed = prompt.includes("north") ? "revenue: 42" : "revenue: 43";
    return result({ files: [{ filename: "notes.md", evidence: { path: "notes.md", observed } }], ...factors(7, 13) });
  });
  for (const cached of [undefined, true]) {
    const envelope = await host.run("reports", null, { cwd, cacheKey: "reports" });
    expect(outputOf(envelope)).toMatchObject([{ verdict: "verified" }, { verdict: "verified" }]);
    const evidence = envelope.evidence_refs.map((ref) => [ref.step, ref.held, ref.sha256, ref.cached]).sort();
    expect(evidence).toEqual([
      ["each[0]/report", true, sha256(NOTES), cached],
      ["each[1]/report", false, sha256(NOTES), cached],
    ]);
    expect(envelope.artifact_refs.map(({ path }) => path)).toEqual(["notes.md", "notes.md"]);
    expect(statusLines(envelope, []).join("\n")).toMatch(/Evidence \(1 held, 1 not held\).*✗.*revenue: 43/s);
  }
  expect(model.requests).toHaveLength(2);
});

it("asks, repairs and follows up durably", async () => {
  const question = JSON.stringify({ kind: "REQUEST_INPUT", body: "Which year?" });
  model.play([question, result(citing({ path: "gone.md" })), "{}", result({}, "200 cents.")]);
  const run = await host.start("conversation", null, { cwd });
  await run.gates("report");
  await run.resume({ event: "input", payload: "2031" });
  expect(outputOf(await run.result()).body).toBe("200 cents.");
  const earlier = JSON.stringify(model.requests[3]?.messages);
  expect(earlier).toMatch(/Which year\?.*2031.*The profit is 2\./);
  expect(earlier).not.toContain("gone.md");
});
