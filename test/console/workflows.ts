import { existsSync } from "node:fs";
import { defineTool, workflow } from "perdure";
import { z } from "zod";
import { until } from "../support/until.js";

const Refund = z.object({ order: z.string(), dollars: z.number().max(500), message: z.string(), placed: z.date() });

export const refund = workflow({ id: "refund", inputSchema: z.object({ order: z.string(), dollars: z.number() }) })
  .approval("review", {
    prompt: (b) => `Refund $${b.input.dollars} on order ${b.input.order}?`,
    artifacts: () => ({ reason: "Arrived broken", ticket: "https://help.example.com/tickets/8841" }),
    value: (b) => ({
      ...b.input,
      message: "We are sorry.\r\nYour refund is on its way. 🙏",
      placed: new Date("2031-03-01"),
    }),
    valueSchema: Refund,
    approvers: ["role:finance"],
    timeoutMs: 2 * 86_400_000,
  })
  .returns((b) => b.steps.review);

export const payout = workflow({ id: "payout" })
  .approval("sign-off", {
    prompt: "Pay the March invoice of Northwind Freight?",
    value: () => 18_400,
    approvers: ["role:finance"],
    exclude: ["eve"],
    quorum: 2,
  })
  .returns((b) => b.steps["sign-off"].value);

/** Asks whatever it is given, as often as it is told. */
export const ask = workflow({
  id: "ask",
  inputSchema: z.object({ prompt: z.string(), artifacts: z.any(), value: z.any(), times: z.number() }).partial(),
}).map("each", {
  over: (b) => Array.from({ length: b.input.times ?? 1 }, (_, index) => index),
  parallelism: 0,
  body: (s) =>
    s.approval("gate", {
      prompt: (b) => b.input.prompt ?? "Go on?",
      artifacts: (b) => b.input.artifacts,
      value: (b) => b.input.value,
    }),
});

const Row = z.object({ row: z.number(), waitsFor: z.string().optional(), fails: z.boolean().optional() });

const checkRow = defineTool({
  id: "rows.check",
  description: "Checks a row, once a file is there.",
  inputSchema: Row,
  execute: async ({ input: { row, waitsFor, fails } }) => {
    if (waitsFor) await until(() => existsSync(waitsFor));
    if (fails) throw new Error(`row ${row} has no postcode`);
    return { row, valid: true };
  },
});

const lookUp = defineTool({
  id: "orders.look-up",
  description: "Finds an order.",
  inputSchema: z.object({ order: z.string() }),
  execute: async ({ input }) => ({ order: input.order, status: "shipped", carrier: "DHL" }),
});

const summary = workflow({ id: "summary" }).agent("write", {
  adapter: "anthropic/claude-haiku-4-5",
  system: "You write short reports for the operations team.",
  prompt: "Sum up today's import, and check order A-1.",
  tools: [lookUp],
});

export const importOrders = workflow({ id: "import-orders", inputSchema: z.object({ release: z.string() }) })
  .tool("download", { tool: checkRow, input: () => ({ row: 0 }) })
  .map("rows", {
    over: () => Array.from({ length: 30 }, (_, row) => row),
    parallelism: 0,
    shardSize: 10,
    onError: "collect",
    body: (s, row) =>
      s.tool("check", {
        tool: checkRow,
        input: (b) => ({ row, fails: row === 4 || row === 27, waitsFor: row >= 20 ? b.input.release : undefined }),
      }),
  })
  .subworkflow("report", { workflow: summary, input: () => undefined })
  .approval("publish", { prompt: "Publish the report?" })
  .returns((b) => ({ imported: b.steps.rows.succeeded, report: b.steps.report.text }));

const send = defineTool({
  id: "mail.send",
  description: "Fails until a file is there.",
  inputSchema: z.string(),
  execute: async ({ input }) => {
    if (!existsSync(input)) throw new Error("the mail server refused the message: 550 mailbox unavailable");
    return "sent";
  },
});

export const newsletter = workflow({ id: "newsletter", inputSchema: z.string() })
  .tool("compose", { tool: checkRow, input: () => ({ row: 1 }) })
  .loop("polish", (s) => s.transform("pass", () => "shorter"), { while: () => true, maxIterations: 25 })
  .parallel("prepare", {
    images: (s) => s.sleep("resize", { durationMs: 100 }),
    links: (s) => s.transform("collect", () => ["a", "b"]).transform("shorten", () => 2),
  })
  .tool("send", { tool: send, input: (b) => b.input });

/** Its shards form a tree of two levels. */
export const wide = workflow({ id: "wide" }).map("each", {
  over: () => Array.from({ length: 1_800 }, (_, index) => index),
  parallelism: 0,
  shardSize: 100,
  onError: "collect",
  body: (s, index) =>
    s.transform("square", () => {
      if (index % 70 === 69) throw new Error(`no square for ${index}`);
      return index * index;
    }),
});

export const contacts = workflow({ id: "contacts" }).map("each", {
  over: () => ["ann@example.com", "bo", "cy@example.com"],
  onError: "collect",
  body(s, address) {
    if (!address.includes("@")) throw new Error(`${address} is no address`);
    return s.tool("check", { tool: checkRow, input: () => ({ row: 1, fails: address.startsWith("cy") }) });
  },
});

export const aside = workflow({ id: "aside" }).transform("note", () => "noted");

export const nested = workflow({ id: "nested" })
  .map("regions", {
    over: () => ["north"],
    body: (s) =>
      s.pipeline("shops", {
        over: () => [1, 2],
        stages: (p) =>
          p
            .stage((s, row) => s.tool("fetch", { tool: checkRow, input: () => ({ row }) }))
            .stage((s, row) => s.tool("store", { tool: checkRow, input: () => ({ row, fails: row === 2 }) })),
        onError: "collect",
      }),
  })
  .graph("plan", {
    graph: () => ({ name: "plan", tasks: [{ id: "first", kind: "tool", tool: "rows.check", input: { row: 1 } }] }),
    tools: [checkRow],
  })
  .subworkflow("later", { workflow: aside, input: () => undefined, detach: true });

export const audit = workflow({ id: "audit", inputSchema: z.string() }).agent("report", {
  adapter: "anthropic/claude-haiku-4-5",
  cwd: (b) => b.input,
  prompt: "How are passwords hashed?",
  result: true,
});
