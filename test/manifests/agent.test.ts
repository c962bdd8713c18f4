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
    settings: { temperature: $input.heat, toolChoice: { type: tool, toolName: label } }
    prompt_cache: false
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
  const run = await testRun(workflows[0]!, { input: { subject: "Fire", heat: 0.5 }, gates: { "sort/label[0]": true } });
  expect(run.output).toEqual({ urgent: true, reply: "On it." });
  expect([calls, run.gates.length]).toEqual([[["label", { colour: "red" }]], 1]);
  const [first, , again, last] = model.requests;
  expect(first?.prompt).toContain('File this ticket.\n\n{\n  "subject": "Fire"\n}');
  expect(first?.body).toMatchObject({ tools: [{ input_schema: { required: ["colour"] } }] });
  expect(first?.body).toMatchObject({ temperature: 0.5, tool_choice: { name: "label" } });
  expect(JSON.stringify(first?.body)).not.toContain("cache_control");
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

test("a manifest's agent is told of a setting that is unknown or wrong", async () => {
  const wrong = text.replace("temperature: $input.heat", "temprature: 1, topP: high, seed: $steps.none");
  expect(await errorsOf(wrong, { drivers: [driver] })).toEqual([
    expect.stringMatching(/settings\.temprature: unknown field.*"temperature"/),
    expect.stringContaining("settings.topP: must be a number from 0 to 1"),
    expect.stringContaining("settings.seed"),
  ]);
});

test("a manifest's agent gives its tool a date, a bigint and a set, which the tool's gate shows", async () => {
  const inputSchema = z.object({ at: z.date(), ids: z.set(z.bigint()) });
  const { driver, calls } = driverOf({ label: () => "done" }, { label: { inputSchema, mutates: ["tickets"] } });
  const input = { at: "2030-05-06", ids: ["7"] };
  const model = await scriptedModel([{ toolCalls: [{ name: "label", input }] }, '{ "urgent": true }', "On it."]);
  onTestFinished(() => model.close());
  for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);

  const { workflows } = await load(text, { drivers: [driver] });
  const run = await testRun(workflows[0]!, { input: { subject: "Fire", heat: 0.5 }, gates: { "sort/label[0]": true } });
  const value = { at: new Date("2030-05-06"), ids: new Set([7n]) };
  expect([calls, run.gates]).toMatchObject([[["label", value]], [{ value }]]);
  expect(JSON.stringify(model.requests[0]?.body)).not.toContain("x-perdure");
});
