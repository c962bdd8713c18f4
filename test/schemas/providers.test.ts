import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { defineTool } from "perdure";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { ADAPTERS, ask, CLAUDE, GEMINI, GPT, LOCAL, useEndpoint } from "../agents/endpoint.js";
import { outputOf } from "../support/hosts.js";

const model = await useEndpoint();

/** Has the model call a tool with `input`. Gives the tool as it was declared, what it was called with, and the result. */
async function offer(adapter: string, inputSchema: any, input: any) {
  const got: unknown[] = [];
  const tool = defineTool({ id: "t", description: "T.", inputSchema, execute: ({ input }) => got.push(input) });
  model.play([{ toolCalls: [{ name: "t", input }] }, "Done."]);
  outputOf(await ask({ adapter, tools: [tool] }));
  const [listed] = (model.requests[0]!.body as any).tools;
  const declared = listed.functionDeclarations?.[0] ?? listed.function ?? listed;
  const schema = declared.input_schema ?? declared.parameters;
  return { declared, schema, got, told: model.requests[1]!.messages.at(-1)!.text };
}

/** Has the model reply with `reply`. Gives the schema that the provider was asked to enforce, if there was one. */
async function constrain(adapter: string, outputSchema: any, reply: unknown) {
  model.play([JSON.stringify(reply)]);
  expect(outputOf(await ask({ adapter, outputSchema })).output).toEqual(reply);
  expect(model.requests).toHaveLength(1);
  const body = model.requests[0]!.body as any;
  const format = body.output_config?.format ?? body.text?.format ?? body.response_format?.json_schema;
  return { schema: format?.schema ?? body.generationConfig?.responseSchema, strict: format?.strict };
}

const accepts = (schema: any, value: unknown) => new Validator(schema, "2020-12").validate(value).valid;

const tree: any = z.object({
  name: z.string(),
  get under() {
    return z.array(tree);
  },
});
const list: any = z.lazy(() => z.array(z.union([z.number(), list])));
const point = z.object({ x: z.number() }).meta({ id: "Point" });
const point3 = z3.object({ x: z3.number() });
const leaf = { name: "leaf", under: [] };
const either = z.discriminatedUnion("is", [
  z.object({ is: z.literal("a") }),
  z.object({ is: z.literal("b"), n: z.int() }),
]);

/** A schema, a value that it accepts, and one that it does not. */
const hard: [string, any, any, any][] = [
  ["a recursive object", tree, { name: "root", under: [leaf] }, { name: "root", under: [{ name: 1, under: [] }] }],
  ["a list of recursive objects", z.array(tree), [{ name: "root", under: [leaf] }], [{ name: "root", under: [{}] }]],
  ["a list of itself", list, [1, [2, [3]]], [1, [{ input: [] }]]],
  ["an object with an id", point, { x: 1 }, { x: "1" }],
  ["an optional reference", z.object({ at: point.describe("Where").optional() }), { at: { x: 1 } }, { at: {} }],
  [
    "a schema of zod 3, used twice",
    z3.array(z3.object({ a: point3, b: point3 })),
    [{ a: { x: 1 }, b: { x: 2 } }],
    [{ a: { x: 1 }, b: {} }],
  ],
  ["a tuple", z.object({ pair: z.tuple([z.string(), z.number()]) }), { pair: ["a", 1] }, { pair: [1, "a"] }],
  ["a mixed enum", z.object({ size: z.literal(["auto", 1, 2, null]) }), { size: 2 }, { size: 3 }],
  ["a record", z.record(z.string(), z.number()), { a: 1 }, { a: "1" }],
  ["a record in an object", z.object({ by: z.record(z.string(), z.number()) }), { by: { a: 1 } }, { by: { a: "1" } }],
  ["any value", z.object({ value: z.unknown(), n: z.number() }), { value: [{}], n: 1 }, { value: 1 }],
  ["a union", either, { is: "b", n: 1 }, { is: "b" }],
  ["a union in an object", z.object({ one: either }), { one: { is: "b", n: 1 } }, { one: { is: "c" } }],
];

describe.each(hard)("%s", (_, schema, good, bad) => {
  const isObject = !Array.isArray(good) && schema !== either;
  const asArguments = (value: unknown) => (isObject ? value : { input: value });

  test.each([CLAUDE, GPT, LOCAL])("is shown to %s with its meaning", async (adapter) => {
    const offered = await offer(adapter, schema, asArguments(good));
    expect(offered.got).toEqual([good]);
    expect(offered.schema.type).toBe("object");
    expect(JSON.stringify(offered.schema)).not.toMatch(/"items":\[|"definitions"/);
    expect([good, bad].map((value) => accepts(offered.schema, asArguments(value)))).toEqual([true, false]);
  });

  test("is checked in full, whatever Gemini was shown", async () => {
    expect((await offer(GEMINI, schema, asArguments(good))).got).toEqual([good]);
    expect(await offer(GEMINI, schema, asArguments(bad))).toMatchObject({
      got: [],
      told: expect.stringContaining("input_invalid"),
    });
  });

  test.each(ADAPTERS)("is the reply of %s, in one request that does not rule the reply out", async (adapter) => {
    const native = await constrain(adapter, schema, good);
    expect(accepts(native.schema ?? {}, good)).toBe(true);
    expect(model.requests[0]!.system).toContain("JSON Schema");
  });
});

test.each([GPT, LOCAL])(
  "%s is told that a tool is not strict, so optional arguments stay optional",
  async (adapter) => {
    const { declared, schema } = await offer(adapter, z.object({ a: z.string(), b: z.string().optional() }), { a: "" });
    expect([declared.strict, schema.required]).toEqual([false, ["a"]]);
  },
);

test("arguments whose names Anthropic refuses are asked for inside one that it takes", async () => {
  const input = { $filter: "a", tree: leaf };
  const { schema, got } = await offer(CLAUDE, z.object({ $filter: z.string(), tree }), { input });
  expect(got).toEqual([input]);
  expect([input, { ...input, tree: {} }].map((input) => accepts(schema, { input }))).toEqual([true, false]);
});

test("OpenAI's strict mode is used where it keeps the schema's meaning", async () => {
  const closed = z.object({ one: either, mail: z.string().regex(/^(?!x)/), site: z.url(), tree });
  const { schema, strict } = await constrain(GPT, closed, {
    one: { is: "a" },
    mail: "a@b.co",
    site: "https://b.co",
    tree: leaf,
  });
  expect(strict).toBe(true);
  expect(JSON.stringify(schema)).not.toMatch(/"(oneOf|allOf|pattern)":|"format":"uri"/);
  expect((await constrain(GPT, z.object({ a: z.string().optional() }), {})).strict).toBe(false);
  expect((await constrain(GPT, z.object({ a: z.any() }), { a: 1 })).strict).toBe(false);
});

describe("Gemini", () => {
  test("reads in descriptions the constraints that its schemas lack", async () => {
    const input = z.object({ n: z.int().min(1).describe("How many"), mail: z.email(), size: z.literal(["auto", 1]) });
    expect((await offer(GEMINI, input, { n: 1, mail: "a@b.co", size: 1 })).schema.properties).toEqual({
      n: { type: "integer", description: 'How many\nJSON Schema: {"minimum":1}' },
      mail: { type: "string", description: 'JSON Schema: {"format":"email"}' },
      size: {
        anyOf: [
          { type: "string", enum: ["auto"] },
          { type: "number", description: 'JSON Schema: {"enum":[1]}' },
        ],
      },
    });
  });

  test("writes a record or a recursive part as a string of JSON, whose schema it is told", async () => {
    const input = z.object({ by: z.record(z.string(), z.date()).nullable(), tree, note: z.string() });
    const written = { by: '{"a":"2030-05-06"}', tree: { name: "root", under: [JSON.stringify(leaf)] }, note: "{}" };
    const { schema, got } = await offer(GEMINI, input, written);
    expect(got).toEqual([{ by: { a: new Date("2030-05-06") }, tree: { name: "root", under: [leaf] }, note: "{}" }]);

    const { type, description } = schema.properties.tree.properties.under.items;
    const told = JSON.parse(description.replace("A string of JSON that matches ", ""));
    expect([type, accepts(told, { name: "", under: [leaf] }), accepts(told, { name: "", under: [{}] })]).toEqual([
      "string",
      true,
      false,
    ]);
  });

  test("writes all the arguments as a string if they are a record, and none if there are none", async () => {
    expect((await offer(GEMINI, z.record(z.string(), z.int()), { arguments_json: '{"a":1}' })).got).toEqual([{ a: 1 }]);
    expect(await offer(GEMINI, z.object({}), {})).toMatchObject({ schema: undefined, got: [{}] });
  });

  test("is held to a reply's schema only if it can take all of its shape", async () => {
    expect((await constrain(GEMINI, z.object({ one: either }), { one: { is: "a" } })).schema).toBeDefined();
    expect((await constrain(GEMINI, tree, leaf)).schema).toBeUndefined();
  });
});

test("no provider refuses a generated schema, as a tool's input or as a reply", async () => {
  const scalars = fc.constantFrom<[any, unknown]>(
    [z.string().regex(/^a/), "a"],
    [z.int().positive(), 1],
    [z.uuid(), "00000000-0000-4000-8000-000000000000"],
    [z.null(), null],
    [z.any(), 1],
    [z.literal(["a", 1, true]), 1],
    [z.literal(7), 7],
    [z.strictObject({}), {}],
    [z.json(), { a: [1] }],
    [tree, leaf],
    [point, { x: 1 }],
  );
  const wrappers = fc.constantFrom<(schema: any, value: any) => [any, unknown]>(
    (schema, value) => [z.array(schema).min(1), [value]],
    (schema, value) => [z.object({ type: schema, $ref: z.string().optional() }), { type: value }],
    (schema, value) => [z.looseObject({ a: schema }), { a: value, b: 1 }],
    (schema, value) => [z.record(z.string(), schema), { k: value }],
    (schema, value) => [z.tuple([schema], z.string()), [value, "s"]],
    (schema, value) => [z.union([z.boolean(), schema]), value],
    (schema, value) => [z.intersection(schema, z.unknown()), value],
    (schema, value) => [schema.nullable().describe("Said"), value],
    (schema, value) => [schema.default(value), value],
  );
  const property = fc.asyncProperty(scalars, fc.array(wrappers, { maxLength: 4 }), async (scalar, around) => {
    const [inner, value] = around.reduce(([schema, value], wrap) => wrap(schema, value), scalar);
    const schema = z.object({ v: inner });
    for (const adapter of [CLAUDE, GPT, GEMINI]) {
      expect((await offer(adapter, schema, { v: value })).got).toEqual([{ v: value }]);
      await constrain(adapter, schema, { v: value });
    }
  });
  await fc.assert(property, { seed: 12, numRuns: 25 });
});

test("a wrong date goes back to the model with the right form, unless the schema itself takes it", async () => {
  const [strict, lenient] = [z.object({ day: z.date() }), z.object({ day: z.date().catch(new Date(0)) })];
  expect((await offer(CLAUDE, strict, { day: "soon" })).told).toMatch(/input\.day: expected an ISO 8601 date/);
  expect((await offer(CLAUDE, lenient, { day: "soon" })).got).toEqual([{ day: new Date(0) }]);

  const both = await offer(CLAUDE, lenient.extend({ until: z.date() }), { day: "soon", until: "2030-05-06" });
  expect(both.got).toEqual([{ day: new Date(0), until: new Date("2030-05-06") }]);

  model.play(() => '{"day":"soon"}');
  expect((await ask({ outputSchema: strict, maxRetries: 0 })).error.message).toMatch(/output\.day: expected an ISO/);
  expect((await ask({ outputSchema: lenient, maxRetries: 0 })).status).toBe("succeeded");
});

test("an outputSchema that cannot be shown is still checked, with a warning", async () => {
  const validate = (value: unknown) => (value === 7 ? { value } : { issues: [{ message: "must be 7" }] });
  model.play(["6", "7"]);
  const envelope = await ask({ outputSchema: { "~standard": { validate } } });
  expect(outputOf(envelope).output).toBe(7);
  expect(envelope.logs.filter(({ level }) => level === "warn")).toMatchObject([
    { message: expect.stringContaining('"outputSchema" is checked, but the agent is not shown it') },
  ]);
});

test("a verifier's schema is shown to the agent, and its dates are read from the witness", async () => {
  const verifier = defineTool({
    id: "verify",
    description: "Checks a day.",
    inputSchema: z3.object({ witness: z3.object({ data: z3.object({ day: z3.date() }) }) }),
    execute: ({ input }) => ({ valid: input.witness.data.day.getUTCDay() === 1 }),
  });
  const witness = { polarity: "positive", data: { day: "2030-05-06T00:00:00Z" } };
  model.play([JSON.stringify({ kind: "RESULT", body: "A Monday.", result_ir: { witness } })]);
  expect(outputOf(await ask({ result: { verifier, requireVerified: true } })).verdict).toBe("verified");
  expect(model.requests[0]!.prompt).toContain('"day":{"type":"string","format":"date-time"}');
});

test("Gemini is asked for zod/v3's optional, nullable text as text, and not as a string of JSON", async () => {
  const { got } = await offer(GEMINI, z3.object({ zip: z3.string().optional().nullable() }), { zip: "10115" });
  expect(got).toEqual([{ zip: "10115" }]);
});
