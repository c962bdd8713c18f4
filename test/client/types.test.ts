import { expect, test } from "vitest";
import { compile } from "../support/compile.js";

const app = `
import type { Workflow } from "perdure";
import { createClient } from "perdure/client";

declare const greet: Workflow<{ name: string }, { text: string }>;
const client = createClient();

const { runId } = await client.start<typeof greet>("greet", { name: "Ada" }, { id: "one", maxTotalCostUsd: 1 });
export const text: string | undefined = (await client.result<typeof greet>(runId)).outputs.result?.text;
await client.start("untyped");
await client.start<typeof greet>("greet", { name: 1 }); // wrong
await client.start<typeof greet>("greet"); // wrong
await client.start("greet", {}, { maxCost: 1 }); // wrong
export const count: number | undefined = (await client.status<typeof greet>(runId)).outputs.result?.text; // wrong
`;

test("a workflow's type checks the input of start, and types the result", () => {
  const wrong = app.split("\n").flatMap((line, index) => (line.endsWith("// wrong") ? [index + 1] : []));
  expect(compile({ "app.ts": app }).map(({ line }) => line)).toEqual(wrong);
});
