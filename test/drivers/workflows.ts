// One file, as a small project has: every constructor here also runs in the sandbox.
import { defineTool, defineWorkflow } from "perdure";
import { cliDriver, httpDriver, mcpDriver, temporalDriver } from "perdure/drivers";
import { z } from "zod";

const toolOf = (id: string, inputSchema: z.ZodType = z.any(), outputSchema: z.ZodType = z.any()) =>
  defineTool({ id, description: id, inputSchema, outputSchema });

const read = toolOf("read_text_file", z.object({ path: z.string() }), z.string());
const shout = toolOf("shout");

const files = mcpDriver({
  id: "files",
  server: { command: "mcp-server-filesystem", args: [process.env.FILES_FOLDER as string] },
  calls: [{ tool: read, output: ({ text }) => text }],
});
const tr = cliDriver({ id: "tr", command: "tr", calls: [{ tool: shout, args: ["a-z", "A-Z"], stdin: String }] });
const web = httpDriver({ id: "web", cost: 1, baseUrl: { env: "UNSET_URL" }, calls: [{ tool: shout }] });

export const loud = defineWorkflow({
  id: "loud",
  steps: [
    { kind: "tool", id: "read", tool: read, candidates: [files], input: (b) => b.input },
    { kind: "tool", id: "shout", tool: shout, candidates: [web, tr], input: (b) => b.steps.read },
  ],
});

const tools = {
  add: toolOf("add", z.object({ a: z.number(), b: z.number().default(10) }), z.number()),
  flaky: toolOf("flaky"),
  declined: toolOf("declined"),
  hold: toolOf("hold"),
  park: toolOf("park"),
};

const billing = temporalDriver({
  id: "billing",
  taskQueue: "drivers-plain",
  calls: [
    { tool: tools.add, activity: "add", args: ["a", "b"] as never },
    { tool: tools.flaky, activity: "flaky" },
    { tool: tools.declined, activity: "declined" },
    { tool: tools.hold, activity: "hold", heartbeatTimeoutMs: 20_000 },
    { tool: tools.park, workflow: "park" },
  ],
});
const nobody = temporalDriver({
  id: "nobody",
  taskQueue: "drivers-nobody",
  calls: [{ tool: tools.hold, activity: "hold" }],
});

const one = (id: string, tool: any, fields: object = {}) =>
  defineWorkflow({
    id,
    steps: [
      { kind: "tool", id: "call", tool, candidates: [billing], input: (b) => b.input, timeoutMs: 80_000, ...fields },
    ],
  });

export const add = one("add", tools.add);
export const flaky = one("flaky", tools.flaky, { retry: { initialMs: 1 } });
export const declined = one("declined", tools.declined, { retry: { initialMs: 1 } });
export const hold = one("hold", tools.hold);
export const park = one("park", tools.park);

export const twoCalls = defineWorkflow({
  id: "two-calls",
  steps: [...park.steps, { ...(declined.steps[0] as any), id: "charge" }],
});
export const unserved = one("unserved", tools.hold, { candidates: [nobody], timeoutMs: 500 });
