import { charge, driver, limited, metered, read } from "./tools.mjs";
import { isUndisturbed } from "./undisturbed.mjs";

const ADAPTER = "anthropic/claude-sonnet-4-5";
const routes = [read, charge].map((tool) => ({ tool, candidates: [driver] }));

/** Depends on every binding in sight, so that any wrong value shows in the output. */
function seen(b) {
  const text = JSON.stringify([b.input, b.item, b.index, b.error?.code, b.outcome?.status, { ...b.steps }]);
  let hash = 7;
  for (let index = 0; index < text.length; index++) hash = (hash * 31 + text.charCodeAt(index)) % 999_983;
  return hash;
}

/** Computes for a tenth of a second or so. A selector has no clock by which to do that. */
function slowlySeen(b) {
  let state = 1;
  for (let left = isUndisturbed() ? 0 : 50_000_000; left > 0; left--) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
  }
  // The state is never zero, which the compiler cannot know.
  return state === 0 ? 0 : seen(b);
}

const HALF_EMOJI = "😀".slice(0, 1);

/** An error that is no `ToolError` is retried by default, which would look like a finished call that ran again. */
const ONCE = { retry: { maxAttempts: 1 } };

const call = (id, tool, orders, fields) => ({
  kind: "tool",
  id,
  tool,
  candidates: [driver],
  input: (b) => ({ label: id, value: seen(b), ...orders }),
  context: (b) => b.run.id,
  ...fields,
});

/** A task has no `context`, so each is a workflow, whose step can name the run. */
function graph(id, ms) {
  const workflows = [read, charge].map((tool) => ({ id: `${id}-${tool.id}`, steps: [call(id, tool, { ms })] }));
  const tasks = (input) => [
    ...workflows.map((workflow, n) => ({ id: `t${n}`, kind: "workflow", workflow: workflow.id, input })),
    { id: "gate", kind: "approval", prompt: "approve", dependsOn: ["t0"] },
    { id: "join", kind: "workflow", workflow: workflows[0].id, input, dependsOn: ["gate", "t1"] },
  ];
  return { kind: "graph", id, workflows, graph: (b) => ({ name: id, tasks: tasks(seen(b)) }) };
}

const each = (id, items, parallelism, step) => ({
  kind: "map",
  id,
  over: () => [...Array(items).keys()],
  parallelism,
  body: () => step,
});

/** Runs steps that may fail, and binds the code of the failure. */
const caught = (id, steps) => ({
  kind: "group",
  id,
  steps,
  catch: { steps: [{ kind: "transform", id: `${id}-code`, compute: (b) => b.error.code }] },
});

/** Takes events up to the last, and fails at one that is out of turn. Every hundredth has a side effect. */
function eventLoop(id) {
  function count({ steps: { event, taken = 0 } }) {
    if (event.n !== taken) throw new Error(`event ${event.n} came in place of event ${taken}`);
    return taken + 1;
  }
  const body = [
    { kind: "suspend", id: "event", on: ["tick"], output: ({ payload: { n, last } }) => ({ n, last }) },
    { kind: "transform", id: "taken", compute: count },
    { kind: "branch", id: "due", cond: (b) => b.steps.taken % 100 === 0, then: [call("pay", charge, { ms: 200 })] },
  ];
  return { kind: "loop", id, while: (b) => !b.steps.event?.last, maxIterations: 1e9, body };
}

function leaf({ kind, undoable, ms, rounds = 1 }, id, fails) {
  const orders = { ms, fails: fails ? "always" : undefined };
  const undo = undoable ? { compensate: call(`undo-${id}`, kind === "charge" ? charge : read, { ms }) } : {};
  switch (kind) {
    case "charge":
      // Long enough for a kill to be aimed at.
      return call(id, charge, { ...orders, ms: 200 + ms }, { ...undo, dispatch: ms % 3 ? "activity" : "batch" });
    case "flaky":
      return call(id, read, { ms, fails: "once" }, { retry: { maxAttempts: 2, initialMs: 100 } });
    case "large":
      return call(id, read, { ms, bytes: 40_000 + ms * 1_000 }, undo);
    case "limited":
      return each(id, 4, 4, call(`${id}l`, limited, { ms: 100 + ms }, { dispatch: ms % 2 ? "activity" : "local" }));
    case "payments":
      return each(id, 6, 3, call(`${id}p`, undoable ? charge : metered, { ms: 200 + ms }));
    case "spending": {
      const prompt = (b) => JSON.stringify({ run: b.run.id });
      return each(id, 12, 4, { kind: "agent", id: "spend", adapter: ADAPTER, prompt, maxOutputTokens: 1_000 });
    }
    case "events":
      return eventLoop(id);
    case "heavy": {
      const body = [{ kind: "transform", id: `${id}h`, compute: slowlySeen }];
      return { kind: "loop", id, while: () => true, maxIterations: rounds, body };
    }
    case "text": {
      const text = `cut at ${HALF_EMOJI}`;
      const gate = { kind: "approval", id: `${id}g`, prompt: text };
      return caught(id, [call(`${id}r`, read, { text }), gate, call(`${id}f`, read, { text, fails: "always" }, ONCE)]);
    }
    case "blocks":
      // One in eight outlasts the heartbeat's timeout.
      return call(id, undoable ? charge : read, { blockMs: ms % 8 ? ms * 5 : 11_000 }, { timeoutMs: 120_000 });
    case "rejects":
    case "throws":
      return caught(
        id,
        [true, false].map((late) => call(`${id}-${late}`, read, { ms, stray: { how: kind, late } }, ONCE)),
      );
    case "graph":
      return graph(id, ms);
    case "transform":
      return { kind, id, compute: (b) => [new Date(seen(b)), new Map([[id, ms]])] };
    case "approval":
      return { kind, id, prompt: fails ? "reject" : "approve", value: seen };
    case "quorum":
      return { kind: "approval", id, prompt: fails ? "split" : "agree", quorum: 2, value: seen };
    case "suspend":
      return { kind, id, on: ["go"] };
    case "sleep":
      return { kind, id, durationMs: 1 + ms * 10 };
    case "agent": {
      const prompt = (b) => JSON.stringify({ label: id, value: seen(b), ms, run: b.run.id });
      const ask = { kind, id: "ask", adapter: ADAPTER, prompt, tools: routes, context: (b) => b.run.id };
      // The rest of an agent's output, such as its cost, may rightly differ after a loss.
      const workflow = { id: `agent-${id}`, steps: [ask], output: (b) => b.steps.ask.text };
      return { kind: "subworkflow", id, workflow, input: seen };
    }
    default:
      return call(id, read, orders, { ...undo, dispatch: kind });
  }
}

/** Which of two failures comes first is a race, so only a step that runs alone, or whose failure is handled, may fail. */
function build(shape, id, mayFail) {
  const list = (shapes, letter, within = mayFail) => shapes.map((inner, n) => build(inner, id + letter + n, within));
  const { kind, steps, others, closing } = shape;
  switch (kind) {
    case "group":
      return { kind, id, steps: list(steps, "g") };
    case "subworkflow": {
      const workflow = { id: `nested-${id}`, steps: list(steps, "s"), finally: closing && list(closing, "f") };
      return { kind, id, workflow, input: seen };
    }
    case "race": {
      // The operator lets the winner go once the loser is stuck, so what there is to undo does not depend on time.
      const gate = (prompt) => ({ kind: "approval", id: prompt, prompt });
      const wins = { id: "wins", steps: [gate("start"), ...list(steps, "w")] };
      return { kind, id, branches: [wins, { id: "loses", steps: [...list(others, "x", false), gate("stuck")] }] };
    }
    case "rethrow": {
      const doomed = [...list(steps, "t", true), call(`${id}x`, read, { fails: "always" })];
      const handler = { steps: list(others, "c", false), rethrow: true };
      return caught(id, [{ kind: "group", id: `${id}r`, steps: doomed, catch: handler }]);
    }
    case "loop":
      return { kind, id, while: () => true, maxIterations: 2, body: list(steps, "l") };
    case "branch":
      return { kind, id, cond: (b) => seen(b) % 2, then: list(steps, "t"), otherwise: list(others, "o") };
    case "parallel": {
      const branch = (shapes, name) => ({ id: name, steps: list(shapes, name, false) });
      return { kind, id, branches: [branch(steps, "a"), branch(others, "b")] };
    }
    case "catch": {
      const doomed = [...list(steps, "t", true), call(`${id}x`, read, { fails: "always" })];
      return { kind: "group", id, steps: doomed, catch: { steps: list(others, "c") } };
    }
    case "map":
    case "pipeline": {
      const { items, collect, cap, shardSize } = shape;
      const inner = list(steps, "i", collect || (mayFail && cap === 1));
      const fields = {
        kind,
        id,
        over: () => [...Array(items).keys()],
        shardSize,
        onError: collect ? "collect" : "throw",
      };
      return kind === "map"
        ? { ...fields, parallelism: cap, body: () => ({ kind: "group", id: `${id}-item`, steps: inner }) }
        : { ...fields, concurrency: cap, stages: inner.map((step) => () => step) };
    }
    default:
      return leaf(shape, id, mayFail && shape.fails);
  }
}

const endings = {
  succeed: [],
  end: [{ kind: "end", id: "last", output: seen }],
  fail: [call("last", read, { fails: "always" })],
  cancel: [{ kind: "approval", id: "last", prompt: "cancel" }],
};

export const buildWorkflow = ({ id, steps, ending, closing }) => ({
  id,
  steps: [...steps.map((shape, n) => build(shape, `n${n}`, false)), ...endings[ending]],
  finally: closing?.map((shape, n) => build(shape, `f${n}`, false)),
  output: (b) => ({ ...b.steps }),
});
