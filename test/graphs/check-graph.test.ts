import fc from "fast-check";
import { runWorkflow, TaskGraph } from "perdure";
import { expect, test } from "vitest";
import { z } from "zod";
import { checkGraph } from "../../dist/definition/graphs/check-graph.js";
import { graphStep, submit } from "./fixtures.js";
import { agent, chain, gate, graph, many, tool } from "./tasks.js";

const seeded = { seed: 5, numRuns: 100 };

test("every error in a graph is reported at once, each with its field", () => {
  const tasks = [
    tool("a", "echo", { x: ["$steps.d"], y: "$input.key" }, "b"),
    tool("b", "rm", 1, "c", "ghost"),
    gate("c", "a", { task: "d", when: "failed" }),
    { ...agent("d"), adapter: "other", promt: "" },
    gate("d"),
    { id: "__proto__", kind: "shell" },
    { id: "w", kind: "workflow", workflow: "deploy" },
  ];
  expect(checkGraph({ tasks, continuation: "later" }, { tools: ["echo"], workflows: [], adapters: ["one"] })).toEqual(
    [
      '"name" is missing',
      '"continuation" must be one of "message", "reinvoke", "none"',
      '"tasks[4].id" is the duplicate id "d"',
      "each depends on the next: a → b → c → a",
      '"tasks[0].input.x[0]" reads the task "d", which must then be in "tasks[0].dependsOn"',
      '"tasks[0].input.y" reads $input',
      '"tasks[1].dependsOn[1]" is the unknown task "ghost". Tasks: a, b, c, d',
      '"tasks[1].tool" is "rm", which is not allowed. Allowed tools: echo',
      '"tasks[2].dependsOn[1].when" is "failed", which needs "failure": "edges"',
      'unknown field "tasks[3].promt"',
      '"tasks[3].adapter" is "other", which is not allowed. Allowed adapters: one',
      '"tasks[5].id" must be up to 64 letters',
      '"tasks[5].kind" must be one of "tool", "agent", "workflow", "approval"',
      '"tasks[6].workflow" is "deploy", which is not allowed. Allowed workflows: none',
    ].map((text) => expect.stringContaining(text)),
  );
});

test.each([
  [null, "a graph must be an object"],
  [graph([]), '"tasks" is empty'],
  [graph([gate("a", "a")]), "a → a"],
  [graph(chain(1001)), "1001 tasks, over the limit of 1000"],
  [graph([tool("t0", "echo", 0, "t999"), ...chain(1000).slice(1)]), "t0 → t999 → t998"],
])("a bad graph (%#) has one problem", (given, text) => {
  expect(checkGraph(given)).toEqual([expect.stringContaining(text)]);
});

test("a step may lower the limit on tasks, and its own fields are checked", async () => {
  const run = (fields: object) =>
    runWorkflow({ workflow: { id: "w", steps: [{ ...graphStep, ...fields }] }, input: graph(chain(3)) });
  await expect(run({ maxTasks: 2 })).rejects.toThrow("3 tasks, over the limit of 2");
  await expect(run({ maxTasks: 1001 })).rejects.toThrow('"maxTasks" must be an integer from 1 to 1000');
  await expect(run({ tools: [...graphStep.tools, graphStep.tools[0]] })).rejects.toThrow('lists "echo" twice');
  await expect(run({ workflows: [{ id: "inner", steps: [{ id: "x" }] }] })).rejects.toThrow('"kind" is missing');
});

test("the schema takes a valid graph, refuses a cycle, and can be shown to a model", () => {
  expect(TaskGraph.parse(graph(chain(3)))).toEqual(graph(chain(3)));
  expect(TaskGraph.safeParse(graph([gate("a", "a")])).error?.message).toContain("a → a");
  expect(z.toJSONSchema(TaskGraph).required).toEqual(["name", "tasks"]);
});

test("no JSON makes the check throw", () => {
  const any = fc.jsonValue({ maxDepth: 2 });
  const task = fc.record({ id: any, kind: fc.constantFrom("tool", "constructor", 1), dependsOn: any, input: any });
  fc.assert(
    fc.property(fc.array(fc.oneof(task, any)), (tasks) => checkGraph({ tasks }).length > 0),
    seeded,
  );
});

test("a generated graph is refused for a cycle, or else each task runs after its dependencies unless one is blocked", async () => {
  const node = fc.record({ fails: fc.boolean(), on: fc.array(fc.nat(11), { maxLength: 3 }), back: fc.nat(9) });
  await fc.assert(
    fc.asyncProperty(fc.array(node, { minLength: 1, maxLength: 8 }), async (nodes) => {
      const edges = nodes.map(({ on, back }, i) => on.filter((to) => to < (back === 0 ? nodes.length : i)));
      const reaches = (from: number, to: number, steps = nodes.length): boolean =>
        steps > 0 && edges[from].some((next) => next === to || reaches(next, to, steps - 1));
      const tasks = many(nodes.length, (i) =>
        tool(`t${i}`, nodes[i].fails ? "fail" : "echo", i, ...edges[i].map((to) => `t${to}`)),
      );
      const events: string[] = [];
      const run = runWorkflow({
        workflow: submit,
        input: graph(tasks),
        onStepStart: (path) => events.push(`start ${path}`),
        onStepComplete: (path) => events.push(`end ${path}`),
      });
      if (nodes.some((_, i) => reaches(i, i))) return void (await expect(run).rejects.toThrow("has a cycle"));

      const { output }: any = await run;
      for (const [i, { fails }] of nodes.entries()) {
        const blocked = nodes.some((other, to) => other.fails && reaches(i, to));
        expect(output.tasks[`t${i}`].status).toBe(blocked ? "skipped" : fails ? "failed" : "succeeded");
        expect(events.filter((event) => event === `start plan/t${i}`)).toHaveLength(blocked ? 0 : 1);
        const before = events.slice(0, events.indexOf(`start plan/t${i}`));
        if (!blocked) for (const to of edges[i]) expect(before).toContain(`end plan/t${to}`);
      }
    }),
    seeded,
  );
});
