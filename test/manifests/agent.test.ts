import { scriptedModel, testRun } from "perdure/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { driverOf, errorsOf, load, manifest } from "./project.js";

const text = manifest(`
approval: on-mutate
steps:
  - id: sort
    kind: agent
    adapter: anthropic/claude-sonnet-4-5
    prompt: File this ticket.
    inputs: { subject: $input.subject }
    tools: [label]
    outputs: { type: object, properties: { urgent: { type: boolean } }, required: [urgent] }
  - { id: reply, kind: agent, session_ref: sort, prompt: Write a reply. }
result: { urgent: $steps.sort.output.urgent, reply: $steps.reply.text }`);

const { driver, calls } = driverOf(
  { label: () => "done" },
  { label: { inputSchema: z.object({ colour: z.string() }), mutates: ["tickets"] } },
);

test("a manifest's agent gets its inputs and guarded tools, fits its outputs, and keeps its session", async () => {
  const model = await scriptedModel([
    { toolCalls: [{ name: "label", input: { colour: "red" } }] },
    '{ "urgent": "yes" }',
    '{ "urgent": true }',
    "On it.",
  ]);
  onTestFinished(() => model.close());
  for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);

  const { workflows } = await load(text, { drivers: [driver] });
  const run = await testRun(workflows[0]!, { input: { subject: "Fire" }, gates: { "sort/label[0]": true } });
  expect(run.output).toEqual({ urgent: true, reply: "On it." });
  expect([calls, run.gates.length]).toEqual([[["label", { colour: "red" }]], 1]);
  const [first, , again, last] = model.requests;
  expect(first?.prompt).toContain('File this ticket.\n\n{\n  "subject": "Fire"\n}');
  expect(first?.body).toMatchObject({ tools: [{ input_schema: { required: ["colour"] } }] });
  expect(again?.prompt).toContain("output.urgent");
  expect(last?.messages[0]?.text).toContain("Fire");
});

test("a manifest's agent needs an adapter, and only the fields that it binds can be read", async () => {
  const wrong = text.replace(/ +adapter: .*\n/, "").replace("sort.output.urgent", "sort.urgent");
  expect(await errorsOf(wrong, { drivers: [driver] })).toEqual([
    expect.stringContaining("steps[0].adapter: is required"),
    expect.stringContaining('has no field "urgent". Fields: sessionId, output'),
  ]);
});
