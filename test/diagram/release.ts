import { workflow } from "perdure";
import { double, header } from "../builder/fixtures.js";

const call = { ...double, input: () => ({ n: 1 }) };

/** One step of each kind. */
export const release = workflow({ ...header, id: "release" })
  .branch("anything", { cond: (b) => b.input.n === 0, then: (s) => s.end("nothing") })
  .parallel("checks", {
    code: (s) => s.tool("lint", call).tool("test", call),
    legal: (s) => s.subworkflow("licences", { workflow: workflow({ id: "audit" }).transform("t", () => 1) }),
  })
  .map("each", {
    over: (b) => b.input.names,
    parallelism: 4,
    body: (s, name) => s.tool("build", call).approval("sign", { prompt: `Sign ${name.toUpperCase()}?` }),
  })
  .loop("polish", (s) => s.tool("edit", call), { maxIterations: 3, while: () => true })
  .tool("charge", call)
  .compensate((s) => s.tool("refund", call))
  .approval("ship", {
    prompt: "Ship?",
    approvers: ["legal"],
    timeoutMs: 3 * 86_400_000,
    onReject: (s) => s.tool("apologise", call),
  })
  .suspend("deployed", { on: ["deployed"], timeoutMs: 90_000 })
  .catch((s) => s.sleep("wait", { durationMs: 60_000 }), { codes: ["suspend_timeout"] })
  .pipeline("announce", {
    over: (b) => b.input.names,
    stages: (p) => p.stage((s) => s.transform("draft", () => 1)).stage((s) => s.tool("send", call)),
  });
