import { Validator } from "@cfworker/json-schema";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { zodConverters } from "../../dist/activities/zod-converters.js";
import { describeSchema } from "../../dist/contracts/json-schema/describe.js";
import { revive, shown } from "../../dist/contracts/json-schema/revive.js";
import { check } from "../../dist/contracts/schema.js";

const described = (schema: any): any => describeSchema(schema, zodConverters);

/** What the schema makes of a model's JSON. */
async function read(schema: any, json: unknown) {
  const { value, problem } = revive(described(schema).value, json, "input");
  return problem === undefined ? check(schema, value, "input") : { problem };
}

const iso = "2030-05-06T09:30:00Z";
const date = new Date(iso);

describe.each<[string, any]>([
  ["zod", z],
  ["zod/mini", mini],
  ["zod/v3", z3],
])("%s", (_, z) => {
  const tree: any = z.lazy(() => z.object({ at: z.date(), under: z.array(tree) }));
  const reused = z.date();
  const kind = (name: string, at: unknown) => z.object({ kind: z.literal(name), at });
  const event = z.discriminatedUnion("kind", [kind("note", z.string()), kind("due", z.date())]);
  const nested = (at: unknown, tag: string) => z.object({ in: z.object({ tag: z.literal(tag), at }) });

  test.each<[string, unknown, unknown, unknown]>([
    ["a date", z.date(), iso, date],
    ["a date with an offset", z.date(), "2030-05-06T11:30:00+02:00", date],
    ["a coerced date", z.coerce.date(), iso, date],
    [
      "optional and nullable dates",
      z.object({ a: z.optional(z.date()), b: z.nullable(z.date()), c: z.nullable(z.date()) }),
      { b: iso, c: null },
      { b: date, c: null },
    ],
    ["a schema used twice", z.object({ from: reused, to: reused }), { from: iso, to: iso }, { from: date, to: date }],
    ["a record of dates", z.record(z.string(), z.date()), { constructor: iso }, { constructor: date }],
    ["a tuple", z.tuple([z.string(), z.date()]), [iso, iso], [iso, date]],
    [
      "an intersection",
      z.intersection(z.object({ a: z.date() }), z.object({ b: z.string() })),
      { a: iso, b: iso },
      { a: date, b: iso },
    ],
    [
      "a recursive schema",
      tree,
      { at: iso, under: [{ at: iso, under: [] }] },
      { at: date, under: [{ at: date, under: [] }] },
    ],
    ["a date or text", z.array(z.union([z.date(), z.string()])), [iso, "soon"], [date, "soon"]],
    [
      "a union's own alternative",
      z.array(event),
      [
        { kind: "due", at: iso },
        { kind: "note", at: iso },
      ],
      [
        { kind: "due", at: date },
        { kind: "note", at: iso },
      ],
    ],
    [
      "alternatives that differ deep down",
      z.union([nested(z.date(), "a"), nested(z.string(), "b")]),
      { in: { tag: "b", at: iso } },
      { in: { tag: "b", at: iso } },
    ],
    [
      "a date on both sides of an intersection",
      z.intersection(z.object({ a: z.date() }), z.object({ a: z.date() })),
      { a: iso },
      { a: date },
    ],
    ["a bigint", z.bigint(), "9007199254740993", 9007199254740993n],
    ["a bigint or a number", z.array(z.union([z.bigint(), z.number()])), ["5", 5], [5n, 5]],
    ["a bigint or null", z.array(z.nullable(z.bigint())), ["5", null], [5n, null]],
    ["a bigint's literal", z.literal(7n), "7", 7n],
    ["lists of dates or of text", z.union([z.array(z.date()), z.array(z.string())]), [iso, "soon"], [iso, "soon"]],
    ["lists of numbers or of dates", z.union([z.array(z.number()), z.array(z.date())]), [iso], [date]],
    ["a set", z.set(z.date()), [iso], new Set([date])],
    ["a map", z.map(z.string(), z.bigint()), [["a", "1"]], new Map([["a", 1n]])],
  ])("JSON that fits what is shown passes the check: %s", async (_, schema, json, value) => {
    const forModel = shown(described(schema).value);
    expect(JSON.stringify(forModel)).not.toMatch(/perdure|:\{\}/);
    expect(new Validator(forModel, "7").validate(json).errors).toEqual([]);
    expect(await read(schema, json)).toEqual({ value });
  });

  test.each(["tomorrow", "2030-02-30", "2030-13-01", "2030-05-06T09:30:00", 1904290200000])(
    "%s is no date, and the error says what is",
    async (at) => {
      expect(await read(z.array(event), [{ kind: "due", at }])).toEqual({
        problem: "input[0].at: expected an ISO 8601 date and time with its offset, such as 2030-05-06T09:30:00Z",
      });
    },
  );
});

test("a day alone is its midnight in UTC", async () => {
  expect(await read(z.date(), "2030-05-06")).toEqual({ value: new Date("2030-05-06T00:00:00Z") });
});

test.each<any>([z, z3])("a schema that makes its own date gets the model's text", async (z) => {
  const schema = z.preprocess((text: string) => new Date(text.replace(" ", "T")), z.date());
  expect(await read(schema, "2030-05-06 09:30:00Z")).toEqual({ value: date });
  expect(await read(z.string().datetime(), iso)).toEqual({ value: iso });
  const whole = z.preprocess(({ at }: any) => ({ at: new Date(at.trim()) }), z.object({ at: z.date() }));
  expect(await read(z.object({ whole, at: z.date() }), { whole: { at: iso }, at: iso })).toEqual({
    value: { whole: { at: date }, at: date },
  });
});

test.each<any>([z, z3])("a date that is optional and then nullable is revived", async (z) => {
  expect(await read(z.object({ at: z.date().optional().nullable() }), { at: iso })).toEqual({ value: { at: date } });
});

test.each<any>([z, z3])("a default that is no JSON is left out, or shown as the model would write it", (z) => {
  const ids = z.set(z.string()).default(new Set(["a"]));
  const schema = z.object({ count: z.bigint().default(1n), caught: z.bigint().catch(0n), ids });
  const { properties } = shown(described(schema).value) as any;
  for (const property of Object.values<any>(properties).filter((each) => "default" in each)) {
    expect(new Validator(property, "7").validate(property.default).errors).toEqual([]);
  }
  expect(Object.keys(properties)).toEqual(["count", "caught", "ids"]);
});

test("a schema of plain JSON is shown as zod describes it", () => {
  const schema = z.object({ a: z.tuple([z.int()]), b: z.preprocess(String, z.email()).optional(), c: z.any() });
  const { $schema: _, ...own } = z.toJSONSchema(schema, { target: "draft-7", io: "input" });
  expect(JSON.stringify(shown(described(schema).value))).toBe(JSON.stringify(own));
});

test("a recursive set says why it cannot be shown", () => {
  const node: any = z.object({ under: z.set(z.lazy(() => node)) });
  expect(described(node).problem).toMatch(/a set's members are recursive/);
});
