import { readFileSync } from "node:fs";
import fc from "fast-check";
import { normalizeEnvelope } from "perdure";
import { describe, expect, test } from "vitest";
import { fromBase64, toBase64 } from "../../dist/contracts/base64.js";
import { retryDelayMs } from "../../dist/contracts/retry.js";
import { runStatus } from "../../dist/contracts/run-status.js";
import { clip } from "../../dist/contracts/text.js";
import { decodeValue, encodeValue } from "../../dist/contracts/values.js";
import { resolveDriver } from "../../dist/definition/tool-route.js";
import { sharedFile } from "../support/shared.js";

const seeded = { seed: 7, numRuns: 300 };

describe("an envelope from any producer", () => {
  const file = sharedFile("data/envelope-cases.json");
  if (file === undefined) test.todo("the reference cases run where ../shared holds them");
  const cases: { name: string; input: unknown; expected: object }[] = file
    ? JSON.parse(readFileSync(file, "utf8"))
    : [];
  test.for(cases)("is normalised: $name", ({ input, expected }) => {
    const envelope: any = normalizeEnvelope(input);
    expect(Object.fromEntries(Object.keys(expected).map((key) => [key, envelope[key]]))).toEqual(expected);
  });

  test("does not change when it is normalised twice", () => {
    const keys = ["status", "status_detail", "run_id", "output", "logs", "steps", "artifact_refs", "metadata"];
    const anyEnvelope = fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 2 }));
    fc.assert(
      fc.property(
        anyEnvelope,
        (raw) => void expect(normalizeEnvelope(normalizeEnvelope(raw))).toEqual(normalizeEnvelope(raw)),
      ),
      seeded,
    );
  });
});

describe("a value", () => {
  const throughWire = (value: unknown) => decodeValue(JSON.parse(JSON.stringify(encodeValue(value).wire)));

  test("comes back as it went", () => {
    const key = fc.oneof(fc.string(), fc.constantFrom("$perdure", "value", "__proto__"));
    const values = [
      fc.double(),
      fc.bigInt(),
      fc.date(),
      fc.uint8Array(),
      fc.string(),
      fc.constantFrom(undefined, null, "Date", "stored"),
    ];
    fc.assert(
      fc.property(
        fc.anything({ key, values, withMap: true, withSet: true, maxDepth: 3 }),
        (value) => void expect(throughWire(value)).toEqual(value),
      ),
      seeded,
    );
  });

  test("that is plain JSON is its own wire form", () => {
    const plain = { list: [1, "two", null, { deep: true }], "": -1.5 };
    expect(encodeValue(plain).wire).toStrictEqual(plain);
  });

  test.for([
    [{ a: [Symbol()] }, "output.a[0] is a symbol"],
    [{ "a b": new URL("http://localhost") }, 'output["a b"] is an instance of URL'],
    [Promise.resolve(), "output is an instance of Promise"],
    [
      JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`),
      "limit_exceeded — the output nests deeper than the limit of 200",
    ],
    [new Array(300).fill("x".repeat(1 << 20)), "limit_exceeded — the output is over the limit of 256 MiB"],
  ] as const)("that cannot be stored is refused: %#", ([value, message]) => {
    expect(() => encodeValue(value)).toThrow(message);
  });

  test("of bytes is written as Node writes base64", () => {
    for (const length of [0, 1, 2, 3, 12_287, 12_288, 12_289]) {
      const bytes = Uint8Array.from({ length }, (_, i) => i * 37);
      expect(toBase64(bytes)).toBe(Buffer.from(bytes).toString("base64"));
      expect(fromBase64(toBase64(bytes))).toEqual(bytes);
    }
  });

  test("of bytes is read whatever its padding, and malformed base64 does not throw", () => {
    for (const text of ["QUI", "QUI=", "QUI=="]) expect(fromBase64(text)).toEqual(Uint8Array.of(65, 66));
    for (const text of ["=", "====", "=AAA", "A", "é🙂 \n"]) expect(fromBase64(text)).toBeInstanceOf(Uint8Array);
  });
});

test("text is cut between characters, within its bytes", () => {
  expect([clip("abcd", 4), clip("abcde", 4), clip("😀😀😀", 8)]).toEqual(["abcd", "a…", "😀…"]);
});

describe("a driver", () => {
  const driver = (id: string, kind: string, cost?: number, version?: string): any => ({
    id,
    kind,
    cost,
    implements: [{ tool: "t", version }],
  });
  const all = [driver("z", "cli", 1), driver("y", "http", 1), driver("x", "http", 1), driver("dear", "builtin", 5)];

  test.for([
    [{}, all, "dear", "dear"],
    [{ defaultDriver: "z" }, all, "y", "y"],
    [{ defaultDriver: "z" }, all, undefined, "z"],
    [{ defaultDriver: "gone" }, all, undefined, "x"],
    [{}, [...all, driver("free", "cli")], undefined, "free"],
    [
      { version: "1.4.0" },
      [driver("a", "sdk", 0, "1.3.0"), driver("b", "sdk", 0, "^2.0.0"), driver("c", "sdk", 0, "^1.2.0")],
      undefined,
      "c",
    ],
    [{ version: "0.2.0" }, [driver("a", "sdk", 0, "^0.1.0"), driver("b", "sdk", 0, "0.2.0")], undefined, "b"],
  ] as const)("is chosen for %j: %#", ([tool, candidates, pin, expected]) => {
    expect(resolveDriver({ id: "t", ...tool } as any, candidates, pin).id).toBe(expected);
  });

  test("that is pinned must be a candidate", () => {
    expect(() => resolveDriver({ id: "t" } as any, all, "w")).toThrow(
      'no candidate with the pinned id "w" implements "t". Candidates: z, y, x, dear.',
    );
  });
});

test.for([
  [{}, { retryable: "yes" }, 1, 0, 1000],
  [{}, { retryable: "yes" }, 2, 0, 2000],
  [{}, { retryable: "yes" }, 3, 0, undefined],
  [{}, { retryable: "if-safe" }, 1, 0, undefined],
  [{ backoff: "fixed", initialMs: 50 }, { retryable: "yes" }, 2, 0, 50],
  [{ maxAttempts: 99 }, { retryable: "yes" }, 60, 0, 300_000],
  [{}, { retryable: "yes", retryAfterMs: 7000 }, 1, 0.5, 7701],
] as const)("under %j, %j after %i failures waits as stated", ([policy, fault, failures, random, expected]) => {
  expect(retryDelayMs(policy, fault, { failures, safe: false, random })).toBe(expected);
});

test.for([
  [{ working: true }, "running", ""],
  [{ openApprovals: 1, openSuspends: 1, working: true }, "approval_required", ""],
  [{ openSuspends: 1 }, "running", "suspended"],
  [{ openApprovals: 1, cancelRequested: true }, "cancelling", ""],
  [{ ended: { status: "failed", code: "timeout" }, cancelRequested: true }, "failed", "timeout"],
  [{ ended: { status: "failed", code: "budget_exceeded" } }, "budget_exceeded", ""],
] as const)("a run in the state %j is %s", ([state, status, detail]) => {
  expect(runStatus({ cancelRequested: false, openApprovals: 0, openSuspends: 0, working: false, ...state })).toEqual({
    status,
    detail,
  });
});
