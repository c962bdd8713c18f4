import { defineDriver, defineTool, implementTool, ToolError } from "perdure";
import { z } from "zod";

const tool = <In extends z.ZodType>(id: string, inputSchema: In, rest: object = {}) =>
  defineTool({ id, description: `The tool ${id}.`, inputSchema, outputSchema: z.unknown(), ...rest });

const double = tool("math.double", z.object({ n: z.number() }));
const shout = tool("text.shout", z.string());
const whoami = tool("account.whoami", z.object({}));
const broken = tool("always.broken", z.object({}));
const large = tool("text.large", z.object({ n: z.number() }));
const refund = tool("pay.refund", z.object({ cents: z.number() }), { approval: "always" });

/** What the tools of this process have been called with. */
export const calls: { tool: string; input: unknown; context: unknown; key: string }[] = [];

const implement = (which: ReturnType<typeof tool>, run: (input: any, context: any) => unknown) =>
  implementTool(which, ({ input, context, idempotencyKey }) => {
    calls.push({ tool: which.id, input, context, key: idempotencyKey });
    return run(input, context);
  });

const implementations = [
  implement(double, ({ n }) => ({ n: n * 2 })),
  implement(shout, (text) => text.toUpperCase()),
  implement(whoami, (_, context) => ({ idLength: context.customer.length, since: new Date(0), tags: new Set([1n]) })),
  implement(broken, () => Promise.reject(new ToolError({ code: "out_of_order", message: "try later" }))),
  implement(large, ({ n }) => String(n % 10).repeat(50_000)),
  implement(refund, ({ cents }) => `refunded ${cents}`),
];

export const driver = defineDriver({
  id: "agent-tools",
  name: "Tools",
  description: "Tools for agents under test.",
  kind: "builtin",
  implements: implementations.map(({ tool }) => ({ tool: tool.id })),
  implementations,
});

export const tools = implementations.map(({ tool }) => ({ tool, candidates: [driver] }));
