import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { errorsOf, load, manifest } from "./project.js";

const echo = (id: string, more = "") => `{ id: ${id}, kind: tool, tool: echo${more && `, ${more}`} }`;
const steps = (...list: string[]) => `steps:\n${list.map((step) => `  - ${step}`).join("\n")}`;
const one = steps(echo("first"));

describe("a wrong manifest", () => {
  test("gets all its errors at once, each with its line and field", async () => {
    const text = manifest(`
timeout: 5
steps:
  - id: first
    kind: tool
    tool: send-mial
    inputs:
      to: $steps.second.address
      cc: $steps.frist.address
    next: secnod
  - id: second
    kind: tol
  - id: choose
    kind: branch
    branches:
      - when: $input.n = 1
        next: first
  - id: first
    kind: subworkflow
    workflow: elsewhere
    timeout_ms: soon`);
    expect(await errorsOf(text)).toEqual([
      '8 timeout: unknown field. Did you mean "timeout_ms"?',
      '12 steps[0].tool: unknown tool "send-mial". Did you mean "send-mail"?',
      '15 steps[0].inputs.cc: unknown step "frist". Did you mean "first"?',
      '16 steps[0].next: unknown step "secnod". Did you mean "second"?',
      '18 steps[1].kind: unknown kind "tol". Did you mean "tool"?',
      expect.stringMatching(/^22 steps\[2\].branches\[0\].when: .*Write ==$/),
      '24 steps[3].id: "first" is also the id of the step on line 10',
      '26 steps[3].workflow: unknown workflow "elsewhere". Loaded: sample',
      '27 steps[3].timeout_ms: must be a whole number, 1 or more, not the string "soon"',
    ]);
    await expect(load(text)).rejects.toThrow(/WORKFLOW\.md:12:5: steps\[0\]\.tool: unknown tool/);
  });

  const fork = `{ id: fork, kind: branch, branches: [{ when: $input.a, next: left }], default: right }`;
  const each = (inner: string) => `{ id: each, kind: map, over: $input.list, steps: [${inner}] }`;
  const both = (second: string) =>
    `{ id: both, kind: parallel, branches: [{ id: a, steps: [${echo("left")}] }, { id: b, ${second} }], next: $end }`;
  const gate = (more: string) => `{ id: gate, kind: approval, prompt: Go?, approvers: [{ role: ops }], ${more} }`;
  test.each([
    [
      "a later step's output",
      steps(echo("first", "inputs: $steps.second"), echo("second")),
      /"second" cannot have run/,
    ],
    ["its own output", steps(echo("first", "inputs: $steps.first")), /cannot have run/],
    [
      "the other route's output",
      steps(fork, echo("left", "next: $end"), echo("right", "inputs: $steps.left")),
      /cannot have run/,
    ],
    ["a sibling branch's output", steps(both(`steps: [${echo("right", "inputs: $steps.left")}]`)), /cannot have run/],
    ["an item's step", steps(each(echo("inner")), echo("last", "inputs: $steps.inner")), /Read \$steps.each/],
    [
      "a compensation's output",
      `${steps(echo("do", "compensation: undo"), echo("undo"))}\nresult: $steps.undo`,
      /cannot have run/,
    ],
    ["$item outside a map", steps(echo("first", "inputs: $item")), /only in the steps of a map/],
    [
      "a branch that is not there",
      `${steps(both(`steps: [${echo("right")}]`))}\nresult: $steps.both.zed`,
      /no field "zed"/,
    ],
    ["interpolation", steps(echo("first", 'inputs: { a: "$input.a and more" }')), /never mixed/],
    ["a jump out of a list", steps(each(echo("inner", "next: last")), echo("last")), /another list/],
    ["a jump to a compensation", steps(echo("do", "compensation: undo, next: undo"), echo("undo")), /only to undo/],
    ["a step that undoes itself", steps(echo("first"), echo("do", "compensation: do")), /never undone/],
    ["no way to end", steps(echo("first", "next: first")), /no route through/],
    ["two joins", steps(both(`steps: [${echo("right")}], next: last`), echo("last")), /join at one step/],
    [
      "a branch that is no mapping",
      steps(`{ id: both, kind: parallel, branches: [left, { id: b, steps: [${echo("right")}] }] }`),
      /branches\[0\]: must be a mapping/,
    ],
    ["a gate that approves itself", steps(gate("timeout_ms: 5, on_timeout: continue")), /Choices: .*cancel, reject/],
    ["a policy approval", steps(echo("first", "approval: 'policy:spend'")), /no policy engine/],
    ["an action", steps("{ id: first, kind: tool, action: x }"), /AIP-39/],
    ["a pin that no driver has", steps(echo("first", "pinned_provider: other")), /pinned id "other"/],
    [
      "retries of a map",
      steps(each(echo("inner")).replace("over:", "retry: { max_attempts: 2 }, over:")),
      /cannot apply retries/,
    ],
    ["a webhook", `${one}\ntriggers: [{ kind: webhook, path: /x }]`, /no webhook trigger/],
    ["an event trigger", `${one}\ntriggers: [{ kind: event, name: x }]`, /no event trigger/],
    ["routines", `${one}\nroutines: [{ ref: x }]`, /AIP-41/],
    ["a sandbox", `${one}\nrunner: { engine: sandbox }`, /cannot provide a sandbox/],
    ["a capability", `${one}\nrequires: { network: [example.org] }`, /capability "network"/],
    ["a wrong hour", `${one}\ntriggers: [{ kind: schedule, cron: "0 24 * * *" }]`, /"24" is no hour/],
    ["a wrong zone", `${one}\ntriggers: [{ kind: schedule, cron: "@daily", timezone: Paris }]`, /IANA/],
    ["a file outside the workspace", `${one}\ninputsFiles: { a: { path: ../a } }`, /stay inside/],
    ["a file key with a folder", `${one}\noutputsFiles: { ../a: { path: a } }`, /no folder/],
    ["a misspelt token", `${one}\noutputsFiles: { a: { path: <runid>.txt } }`, /"<runId>"/],
    ["a misspelt schema keyword", steps(echo("first", "outputs: { requird: [a] }")), /outputs.requird: .*"required"/],
    ["a misspelt type", steps(echo("first", "outputs: { items: { type: strng } }")), /"string"/],
    ["a broken pattern", steps(echo("first", "outputs: { pattern: '(' }")), /Invalid regular expression/],
    ["a $ref to itself", steps(echo("first", "outputs: { $ref: '#' }")), /in a circle/],
    ["a $ref to nothing", steps(echo("first", "outputs: { $ref: '#/$defs/gone' }")), /names nothing/],
  ])("with %s gets one error that says so", async (_, body, reason) => {
    expect(await errorsOf(manifest(body))).toEqual([expect.stringMatching(reason)]);
  });

  test("with a misspelt route still has its references checked", async () => {
    const errors = await errorsOf(manifest(steps(echo("first", "next: lsat"), echo("last", "inputs: $steps.last"))));
    expect(errors).toEqual([
      expect.stringContaining('Did you mean "last"'),
      expect.stringContaining("cannot have run"),
    ]);
  });

  test("has a cycle of subworkflows spelt out", async () => {
    const calling = (id: string, other: string) =>
      manifest(steps(`{ id: call, kind: subworkflow, workflow: ${other} }`), { id });
    const errors = await errorsOf([calling("ping", "pong"), calling("pong", "ping"), calling("outer", "ping")]);
    expect(errors.map((error) => error.split(": ").at(-1))).toEqual(["ping → pong → ping", "pong → ping → pong"]);
  });

  test("may not take another workflow's id", async () => {
    expect(await errorsOf([manifest(one), manifest(one)])).toEqual([expect.stringMatching(/^3 id: .*0\/WORKFLOW.md/)]);
    expect(await errorsOf(manifest(one), { workflows: [{ id: "sample", steps: [] }] })).toHaveLength(1);
  });

  test("never crashes the checks, whichever of its values is replaced or removed", { tags: ["slow"] }, async () => {
    const body = steps(
      fork.replace("left", "gate").replace("right", "each"),
      gate("on_reject: { next: wait }, artifacts: [$input.a], compensation: undo"),
      "{ id: wait, kind: suspend, resume: { on: [x], timeout_ms: 1, on_timeout: continue } }",
      each(`{ id: again, kind: loop, while: $steps.inner.a, max_iterations: 2, steps: [${echo("inner")}] }`),
      echo("undo", "outputs: { properties: { a: { type: string } } }"),
      both(`steps: [${echo("right")}], next: $end`),
    );
    const rest =
      "requires: { tools: [echo] }\ntriggers: [{ kind: schedule, cron: '@daily' }]\ninputsFiles: { a: { path: a } }";
    const valid = manifest(`${body}\n${rest}`);
    expect(await errorsOf(valid)).toEqual([]);
    const yaml = valid.split("---")[1]!;
    const slots = (value: any): [any, string][] =>
      typeof value === "object"
        ? Object.keys(value).flatMap((key) => [[value, key] as [any, string], ...slots(value[key])])
        : [];
    const junk = fc.constantFrom<unknown>(
      null,
      3,
      "",
      "first",
      "each",
      "$end",
      true,
      [],
      [null],
      [[]],
      {},
      { toString: 1 },
    );
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 0, max: slots(parse(yaml)).length - 1 }), junk, async (slot, value) => {
        const data = parse(yaml);
        const [holder, key] = slots(data)[slot]!;
        holder[key] = value;
        await errorsOf(`---\n${stringify(data)}---\n`);
      }),
      { seed: 15, numRuns: 200 },
    );
  });
});

describe("a valid manifest", () => {
  test("is warned of what is probably a slip", async () => {
    const body = steps(
      echo("first", 'inputs: { a: $input.emial, b: "Dear $input.email" }'),
      "{ id: wait, kind: suspend, resume: { on: [paid], timeout_ms: 86400000 }, next: $end }",
      echo("stray"),
    );
    const { warnings } = await load(manifest(body, { inputs: "{ properties: { email: { type: string } } }" }));
    expect(warnings).toEqual(
      [/Did you mean "email"/, /is not replaced/, /fails after 600000 ms/, /"stray", so it never runs/].map((reason) =>
        expect.stringMatching(reason),
      ),
    );
  });

  test("gives its schedules, whose input must fit", async () => {
    const scheduled = (more: string) =>
      manifest(
        `${one}\ntriggers: [{ kind: manual }, { kind: schedule, cron: "*/15 6-8 * jan MON-FRI", timezone: Asia/Tokyo${more} }]`,
        {
          inputs: "{ required: [team] }",
        },
      );
    expect((await load(scheduled(", input: { team: ops }"))).schedules).toEqual([
      { workflow: "sample", cron: "*/15 6-8 * jan MON-FRI", timeZone: "Asia/Tokyo", input: { team: "ops" } },
    ]);
    expect(await errorsOf(scheduled(""))).toEqual([expect.stringContaining("input.team: is required")]);
  });
});

describe("a manifest's file", () => {
  const text = manifest(
    "steps:\n  - id: first\n    kind: tool\n    tool: echo\n    inputs:\n      body: |\n        Grüße\n        ---\n        🙂",
  );
  const utf16 = (content: string) => Buffer.from(content, "utf16le");
  test.each<[string, string | Uint8Array]>([
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["CR", text.replaceAll("\n", "\r")],
    ["a byte-order mark", `\ufeff${text}`],
    ["blank lines above", `\n \t\n${text}`],
    ["spaces after its fences", text.replace(/^---$/gm, "---  ")],
    ["no last line end", text.trimEnd()],
    ["a body with rules of its own", `${text}\n# Notes\n---\nid: other\n---\n`],
    ["UTF-16LE", utf16(`\ufeff${text}`)],
    ["UTF-16BE", utf16(`\ufeff${text}`).swap16()],
    ["UTF-16 and no mark", utf16(text)],
    ["UTF-16 and a stray byte in its body", Buffer.concat([utf16(`${text}\n`), Buffer.from("\n")])],
  ])("reads the same with %s", async (_, variant) => {
    const { manifests } = (await load(variant)).manifests;
    expect(manifests[0]!.steps).toEqual([
      { id: "first", kind: "tool", tool: "echo", inputs: { body: "Grüße\n---\n🙂\n" } },
    ]);
  });

  test("counts the lines above its front matter", async () => {
    expect(await errorsOf(`\r\n\r\n${manifest(`${one}\nstart: nowhere`)}`)).toEqual([
      expect.stringMatching(/^12 start/),
    ]);
  });

  test("may share values through anchors and merge keys", async () => {
    const { manifests } = await load(manifest(steps(`&base ${echo("first")}`, "{ <<: *base, id: second }")));
    expect(manifests.manifests[0]!.steps[1]).toEqual({ id: "second", kind: "tool", tool: "echo" });
  });

  const bomb = Array.from({ length: 12 }, (_, n) => `  a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join("\n");
  test.each<[string, string | Uint8Array, RegExp]>([
    ["no front matter", "# Title\n", /^1 : a manifest starts with/],
    ["nothing", "", /a manifest starts with/],
    ["no closing fence", "---\nid: x\n", /no closing line/],
    ["an empty front matter", "---\n---\n", /must be a mapping/],
    ["a repeated key", manifest(`${one}\nid: again`), /^10 : .*twice/],
    ["a tab", manifest("metadata:\n\ta: 1"), /^9 : .*tabs/],
    ["a bare !", manifest(`${one}\nstart: !$input.a`), /^10 : .*in quotes/],
    ["a bare ! and a space", manifest(`${one}\nstart: ! $input.a`), /^10 : .*in quotes/],
    ["a number that would change", manifest(steps(echo("first", "inputs: { id: 12345678901234567890 }"))), /exactly/],
    ["a leading zero", manifest(steps(echo("first", "inputs: { zip: 02134 }"))), /leading zero/],
    ["Latin-1", Buffer.from(text, "latin1"), /^14 : .*UTF-8/],
    ["too many bytes", text + "x".repeat(600_000), /512 KiB/],
    ["too much nesting", manifest(`metadata: ${"[".repeat(20_000)}${"]".repeat(20_000)}`), /64 deep/],
    ["an alias inside its own anchor", manifest("metadata: &a [*a]"), /64 deep/],
    ["aliases that multiply", manifest(`metadata:\n  a0: &a0 x\n${bomb}`), /aliases/],
  ])("is refused when it has %s", async (_, variant, reason) => {
    expect(await errorsOf(variant)).toEqual([expect.stringMatching(reason)]);
  });
});
