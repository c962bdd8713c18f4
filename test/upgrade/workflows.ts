// Each workflow as it was, and with `fixed` as it is after a deploy.
import { defineTool } from "perdure";
import { z } from "zod";
import { both, callsOf, compute, each, flow, gate, group, probe, sub } from "../engine/fixtures/probe.js";

const CLAUDE = "anthropic/claude-sonnet-4-5";
const HOUR = 3_600_000;

const recording = (id: string, fields = {}) =>
  defineTool({
    id,
    description: `The tool ${id}.`,
    inputSchema: z.any(),
    ...fields,
    execute({ input, context, idempotencyKey: key, attempt }: any) {
      const label = `${id} ${JSON.stringify(input)}`;
      callsOf(context).push({ label, key, attempt, state: "done", release() {} });
      return input;
    },
  });

const [charge, refund] = ["charge", "refund"].map((id) => recording(id, { mutates: ["cards"] }));
const close = recording("close", { mutates: ["orders"], approval: "always" });
const scarce = defineTool({
  id: "scarce",
  description: "Takes one call at a time.",
  inputSchema: z.object({ key: z.string(), hold: z.boolean() }),
  limits: { key: (input) => input.key, concurrency: 1 },
  execute: ({ input, context }: any) =>
    new Promise<void>((release) => {
      callsOf(input.key).push({ label: context, key: "", attempt: 1, state: "done", release });
      if (!input.hold) release();
    }),
});
const notify = defineTool({
  id: "notify",
  description: "Hears of gates.",
  inputSchema: z.any(),
  execute({ input: { run, event, gate, outcome = "", opened = "" }, idempotencyKey: key }: any) {
    const label = `${event} ${gate.step} ${outcome} ${opened}`.trim();
    callsOf(`hook ${run.id}`).push({ label, key, attempt: 1, state: "done", release() {} });
    return "message-1";
  },
});

const context = (b: any) => b.run.id;
const call = (tool: any, input: (b: any) => unknown, fields = {}) => ({
  kind: "tool",
  id: tool.id,
  tool,
  input,
  context,
  ...fields,
});
const undoable = (id: string, orders = {}) => probe(id, orders, { compensate: probe(`undo-${id}`) });
const event = (id: string, fields = {}) => ({ kind: "suspend", id, on: [id], ...fields });
/** A call whose context is its run's id is never reused by a retry. */
const anyRun = { context: () => "any run" };
const closed = (id: string, steps: unknown[]) => {
  const closing = probe("close", (b) => ({ label: `close ${id} ${b.outcome.status} ${b.steps.lock}` }));
  return { kind: "subworkflow", id, workflow: { id: `closes-${id}`, steps, finally: [closing] } };
};
const last = (id: string) => (b: any) => b.steps[id];

export function workflows(fixed: boolean) {
  const added = (...steps: unknown[]) => (fixed ? steps : []);
  const removed = (...steps: unknown[]) => (fixed ? [] : steps);
  const dollars = (cents: number) => (fixed ? cents / 100 : cents);
  const bill = [...added(probe("check")), gate("review"), call(charge, (b) => ({ amount: dollars(b.input) }))];
  const repay = call(refund, () => dollars(1999));
  const sum = compute("sum", () => (fixed ? (undefined as any).total : 1));
  const agent = (fields: object) => ({
    kind: "agent",
    id: "reply",
    adapter: CLAUDE,
    context,
    tools: [charge, close],
    ...fields,
  });

  return [
    flow("invoice", undoable("reserve"), undoable("pack"), ...bill),
    flow(
      "invoices",
      undoable("reserve"),
      sub("lines", [
        each(2, () => ({ kind: "group", id: "line", steps: [undoable("pack"), ...bill] }), { shardSize: 1 }),
      ]),
    ),

    {
      ...flow(
        "waiting",
        ...added(probe("check")),
        both(
          [sub("inner", [gate("board", { quorum: 2, timeoutMs: HOUR })])],
          [
            {
              kind: "race",
              id: "race",
              branches: [
                { id: "nap", steps: [{ kind: "sleep", id: "nap", durationMs: fixed ? 1 : HOUR }] },
                { id: "poke", steps: [event("poke")] },
              ],
            },
          ],
        ),
        event("paid"),
      ),
      gateHook: notify,
      finally: [probe("closing")],
      tags: () => ({ team: "🧾" }),
      output: (b: any) => [b.steps.both.left.decisions.map(({ who }: any) => who), b.steps.paid],
    },
    flow(
      "risky",
      call(charge, () => ({ amount: dollars(1999) }), { compensate: call(refund, last("charge")) }),
      ...removed(undoable("hold")),
      gate("first", { prompt: `Pay ${dollars(1999)}?` }),
      gate("board", { prompt: `Pay ${dollars(1999)}?`, quorum: 2 }),
    ),
    flow("limited", sub("inner", [call(scarce, (b) => b.input)])),
    flow("streamed", probe("fetch", {}, anyRun), ...added(probe("check", {}, anyRun)), gate("review")),
    flow(
      "closing",
      closed("done", [probe("work"), ...added(gate("stall", { prompt: "new" }))]),
      closed("open", [undoable("lock"), gate("review")]),
    ),
    flow(
      "counted",
      {
        kind: "loop",
        id: "count",
        maxIterations: 5,
        while: () => true,
        body: [compute("n", (b) => (b.steps.n ?? 0) + 1)],
      },
      call(charge, last("n")),
      { kind: "loop", id: "ever", maxIterations: 1e9, while: () => true, body: [event("tick")] },
    ),
    flow("asked", gate("review", { prompt: `Pay ${dollars(1999)}?` })),
    { ...flow("shortened", ...removed(gate("needless")), event("paid")), gateHook: notify },
    flow(
      "guarded",
      undoable("first"),
      ...added(probe("check", { fail: "final" })),
      sub("inner", [undoable("second"), gate("review")]),
    ),
    flow(
      "gathered",
      each(
        3,
        (_, index) => ({
          kind: "group",
          id: "item",
          steps: [
            ...added(probe("check", { fail: index === 1 ? "final" : undefined })),
            undoable("take", { fail: index === 0 ? "final" : undefined }),
            gate("review"),
          ],
        }),
        { onError: "collect" },
      ),
      probe("after", { fail: "final" }),
    ),
    flow(
      "dependent",
      ...added(probe("rate", { value: 100 })),
      call(charge, (b) => ({ amount: 1999 / (b.steps.rate ?? 100) })),
      gate("review"),
    ),
    flow(
      "working",
      probe("slow", { hold: true }),
      event("go"),
      gate("review"),
      compute("version", () => fixed),
    ),
    {
      ...flow(
        "queued",
        probe("begin"),
        gate("review"),
        compute("version", () => fixed),
      ),
      concurrency: { limit: 1, key: (b: any) => b.input },
    },
    {
      ...flow(
        "rows",
        undoable("open"),
        {
          kind: "loop",
          id: "rows",
          maxIterations: 100,
          while: (b: any) => b.steps.row !== "end",
          body: [
            event("row"),
            probe("save", (b) => ({ label: `save ${b.steps.row}` })),
            compute("all", (b) => [...(b.steps.all ?? []), fixed ? `${b.steps.row}!` : b.steps.row]),
          ],
        },
        gate("review"),
      ),
      output: last("all"),
    },
    flow("renamed", probe("first"), {
      kind: "group",
      id: "stage",
      steps: fixed ? [probe("check"), { kind: "group", id: "inner", steps: [] }, event("go")] : [event("begin")],
    }),
    flow(
      "chat",
      sub("desk", [agent({ prompt: (b: any) => b.input, thread: (b: any) => b.input })]),
      compute("said", (b) => [b.steps.desk.text, fixed]),
    ),
    flow("reworded", agent({ prompt: (b: any) => `${b.input}${fixed ? ", please" : ""}` })),
    flow("priced", {
      kind: "graph",
      id: "plan",
      workflows: [flow("desk", agent({ prompt: "Close it", details: true }))],
      graph: () => ({ name: "plan", tasks: [{ id: "desk", kind: "workflow", workflow: "desk", input: null }] }),
    }),
    flow(
      "moved",
      probe("card", { fail: fixed ? undefined : "final" }, { catch: { steps: [probe("transfer")] } }),
      call(charge, () => 1, { id: fixed ? "pay" : "charge" }),
      fixed ? group("bill", repay) : repay,
      gate("review"),
    ),
    flow(
      "postponed",
      ...removed(call(charge, () => 1)),
      gate("review"),
      ...added(call(charge, () => 1, { id: "pay" })),
    ),
    { ...flow("overdue", gate("review")), timeoutMs: fixed ? 1 : undefined },
    flow(
      "overdue-inside",
      sub("inner", [], { workflow: { ...flow("inner", gate("review")), timeoutMs: fixed ? 1 : HOUR } }),
    ),
    flow(
      "broken-item",
      each(2, () => group("item", sum, gate("review")), { onError: "collect" }),
    ),
    flow("broken-race", {
      kind: "race",
      id: "race",
      branches: [
        { id: "asked", steps: [sum, gate("review")] },
        { id: "poked", steps: [event("poke")] },
      ],
    }),
    flow(
      "twice",
      sub("inner", [], {
        workflow: {
          ...flow("closes-twice", gate("review", { prompt: `Pay ${dollars(1999)}?` })),
          finally: [undoable("close")],
        },
      }),
      gate("last"),
    ),
    flow(
      "alerting",
      probe("pay", { fail: "final" }, { catch: { rethrow: true, steps: [gate("seen")] } }),
      probe("ship"),
    ),
    flow("appealed", gate("review", { onReject: [gate("seen")] }), probe("ship")),
    flow("tasks", {
      kind: "graph",
      id: "plan",
      graph: () => ({
        name: "plan",
        tasks: [
          { id: "seen", kind: "approval", prompt: "Go on?" },
          { id: "next", kind: "approval", prompt: "And on?", dependsOn: ["seen"] },
        ],
      }),
    }),
    flow(
      "capped",
      both(
        [...added(gate("stall")), agent({ prompt: "Close it" })],
        [...removed(gate("stall")), agent({ id: "other", prompt: "Close it" })],
      ),
    ),
    flow("answered", agent({ prompt: "Close it" }), gate("review")),
    flow("coding", { kind: "agent", id: "edit", adapter: "mine", cwd: "/repo", prompt: "Go." }),
    { ...flow("strict", gate("review")), inputSchema: fixed ? z.number() : z.any() },
    flow("broken", sum, gate("review")),
    ...removed(flow("retired", gate("review"))),
    flow(
      "failing",
      probe("fetch", {}, anyRun),
      ...removed(probe("old")),
      call(charge, (b) => ({ amount: dollars(b.input) }), anyRun),
      ...added(probe("check")),
      probe("ship", { fail: fixed ? undefined : "final" }),
    ),
  ] as { id: string }[];
}

export const ids = workflows(false).map(({ id }) => id);
