import { execFileSync } from "node:child_process";
import { existsSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { defineTool } from "perdure";
import { verifyResult } from "perdure/agents";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { inspect } from "../../dist/activities/results/inspect.js";
import { BODY, citing, factors, result, sha256, useWorkspaces } from "./replies.js";
import { verifier } from "./workflows.js";

const newWorkspace = useWorkspaces();
const workspace = newWorkspace({ "../secret.txt": "hush", "../work-old/secret.txt": "hush", "..dots/a.txt": "a" });
const verify = (reply: unknown, options?: object) => verifyResult(reply, { workspace, ...options });
const fieldsOf = (messages: string[]) => messages.map((message) => message.split(": ")[0]);
const EMPTY = { files: [], reconciliation: [], open_defects: [] };

it("gives a verifier that is a tool its witness's dates, as an agent step does", async () => {
  const verifier = defineTool({
    id: "is-monday",
    description: "Checks a day.",
    inputSchema: z.object({ witness: z.object({ data: z.array(z.date()) }) }),
    execute: ({ input }) => ({ valid: input.witness.data[0]?.getUTCDay() === 1 }),
  });
  expect((await verify({ text: "done", ...factors("2030-05-06") }, { verifier })).verdict).toBe("verified");
});

describe("a bare reply", () => {
  const synonyms = ["deliverable", "text", "output", "code", "solution", "content", "response", "answer"];

  it.each(synonyms)("has its %s taken as the body", async (key) => {
    expect(await verify({ [key]: "done", files: [] })).toEqual({
      ...{ ok: true, body: "done", result_ir: EMPTY },
      ...{ findings: [], errors: [], verdict: "unwitnessed" },
    });
  });

  it("gives up only the first synonym, and never its own body", async () => {
    const two = await verify({ answer: "second", code: "first", files: [] });
    expect([two.body, fieldsOf(two.errors)]).toEqual(["first", ["answer"]]);
    const own = await verify({ body: "own", text: "other", files: [] });
    expect([own.body, fieldsOf(own.errors)]).toEqual(["own", ["text"]]);
  });

  it.each([{ files: [] }, citing({ path: BODY }), factors(7)])("is a result if it carries %j", async (ir) => {
    const open_defects = [{ description: "slow" }];
    expect((await verify({ text: "done", ...ir, open_defects })).result_ir).toEqual({ ...EMPTY, ...ir, open_defects });
  });

  it("is no result with only a body, or only defects", async () => {
    for (const reply of [{ text: "done" }, { text: "done", open_defects: [] }])
      expect(fieldsOf((await verify(reply)).errors)).toEqual(["kind"]);
  });

  it("is left alone if it has a kind", async () => {
    const { errors } = await verify({ kind: "RESULT", text: "done", files: [] });
    expect(fieldsOf(errors)).toEqual(["body", "result_ir", "text", "files"]);
  });
});

describe("the shape", () => {
  it("RS-01: an IR in the deliverable's text is only text", async () => {
    const body = `\`\`\`json\n${result({ ...citing({ path: "gone.md" }), ...factors(7, 13) })}\n\`\`\``;
    expect(await verify(result({}, body), { verifier })).toMatchObject({ ok: true, body, verdict: "unwitnessed" });
    expect(fieldsOf((await verify({ kind: "RESULT", body })).errors)).toEqual(["result_ir"]);
  });

  it("RS-02 and RS-03 are retired: requirements need no ids, and no reconciling", async () => {
    const files = [{ filename: "notes.md", satisfies: ["R9", "anything"], evidence: { path: "notes.md" } }];
    const twice = citing({ path: BODY }, { path: BODY });
    for (const ir of [{}, { files }, twice]) expect(await verify(result(ir))).toMatchObject({ ok: true, findings: [] });
  });

  it("RS-08: every error comes at once with its field, and no later stage runs", async () => {
    const called = vi.fn();
    const ir = {
      files: [{ evidence: { path: "../secret.txt" } }],
      reconciliation: [{ requirement: "r", status: "done", evidence: { path: "notes.md", observed: 42 } }],
      open_defects: "none",
      ...factors(7, 13),
    };
    expect(await verify(result(ir), { verifier: called })).toEqual({
      ...{ ok: false, body: "The profit is 2.", result_ir: undefined, findings: [], verdict: "unwitnessed" },
      errors: [
        "result_ir.files[0].filename: must be a string, but is missing",
        'result_ir.reconciliation[0].status: must be one of "satisfied", "partial", "open", but is the string "done"',
        "result_ir.reconciliation[0].evidence.observed: must be a string, but is the number 42",
        'result_ir.open_defects: must be an array, but is the string "none"',
      ],
    });
    expect(called).not.toHaveBeenCalled();
  });

  const search = { polarity: "negative", basis: "search", nodes_explored: 9 };
  it.each([
    [{ data: 1 }, 'polarity: must be one of "positive", "negative", but is missing'],
    [{ polarity: "positive" }, "data: is missing"],
    [{ polarity: "positive", data: 1, verified: true }, "verified: is not a field here"],
    [{ polarity: "negative", basis: "hunch" }, 'basis: must be one of "search", "proof", but is the string "hunch"'],
    [{ ...search, nodes_explored: 0 }, "nodes_explored: Too small"],
    [{ ...search, nodes_explored: 1.5 }, "nodes_explored: must be an integer"],
    [{ ...search, search_exhausted: false }, "search_exhausted: must be true"],
    [{ ...search, data: 1 }, "data: is not a field here"],
    [{ polarity: "negative", basis: "proof", argument: " " }, "argument: is empty"],
  ])("refuses the witness %j", async (witness, error) => {
    const { errors } = await verify(result({ witness }));
    expect(errors).toEqual([expect.stringContaining(`result_ir.witness.${error}`)]);
  });

  it("takes null for a field that is left out, and finds the reply in a fence", async () => {
    const ir = { files: null, witness: null, open_defects: [{ description: "d", id: null, evidence: null }] };
    const { result_ir } = await verify(`Here it is:\n\`\`\`json\n${result(ir)}\n\`\`\``);
    expect(result_ir).toStrictEqual({ ...EMPTY, open_defects: [{ description: "d" }] });
  });

  it("does not take a question for a result", async () => {
    const question = await verify({ kind: "REQUEST_INPUT", body: "Which year?" });
    expect([question.ok, question.body, fieldsOf(question.errors)]).toEqual([false, "Which year?", ["kind"]]);
  });

  it("refuses an IR past its limits", async () => {
    const deep = JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`);
    expect((await verify(result(factors(deep)))).errors).toEqual([expect.stringContaining("nests deeper")]);
    const open_defects = Array(1_001).fill({ description: "d" });
    expect(fieldsOf((await verify(result({ open_defects }))).errors)).toEqual(["result_ir.open_defects"]);
  });

  it("resolves for any JSON in any place, with errors exactly when it is not ok", async () => {
    const places = [
      (value: unknown) => value,
      (value: unknown) => result(value),
      (witness: unknown) => ({ text: "t", witness }),
      (evidence: any) => result(citing(evidence)),
    ];
    const property = fc.asyncProperty(fc.constantFrom(...places), fc.jsonValue(), async (place, value) => {
      const { ok, errors } = await verify(place(value));
      expect(ok).toBe(errors.length === 0);
    });
    await fc.assert(property, { seed: 5, numRuns: 200 });
  });
});

describe("RS-04: a path", () => {
  symlinkSync("../secret.txt", join(workspace, "link-out"));
  symlinkSync("../work-old", join(workspace, "folder-out"));
  symlinkSync("../gone.txt", join(workspace, "dangling"));
  symlinkSync("notes.md", join(workspace, "link-in"));
  symlinkSync(workspace, `${workspace}-alias`);
  execFileSync("mkfifo", [join(workspace, "pipe")]);

  it.each([
    ["..", "../secret.txt"],
    [".. after a folder", "..dots/../../secret.txt"],
    ["an absolute path", join(workspace, "../secret.txt")],
    ["a link", "link-out"],
    ["a linked folder", "folder-out/secret.txt"],
    ["a sibling with the same prefix", `${workspace}-old/secret.txt`],
    ["a link to nothing", "dangling"],
    ["a linked folder, to nothing", "folder-out/gone.txt"],
    ["..", "../gone.txt"],
  ])("that escapes by %s blocks, and nothing of its file is learnt", async (_, path) => {
    const text = result({ files: [{ filename: path, evidence: { path, observed: "not there" } }] });
    const { errors, findings, refs } = await inspect({ text, workspace });
    expect(fieldsOf(errors)).toEqual(["result_ir.files[0].filename", "result_ir.files[0].evidence.path"]);
    for (const error of errors) expect(error).toContain("leads outside the workspace");
    expect([findings, refs]).toEqual([[], { evidence: [], artifacts: [] }]);
    expect((await verify(text)).ok).toBe(false);
  });

  it.each([
    ["gone.md", "does not exist"],
    ["notes.md/x", "does not exist"],
    ["a\0b", "does not exist"],
    [".", "is not a regular file"],
    ["pipe", "is not a regular file"],
    ["execution://previous", "is not a file's path"],
  ])("%j blocks, since it %s", async (path, why) => {
    expect((await verify(result(citing({ path })))).errors).toEqual([expect.stringContaining(why)]);
  });

  it("is resolved wherever evidence may stand", async () => {
    const evidence = { path: "gone.md" };
    const ir = { open_defects: [{ description: "d", evidence }], witness: { ...factors(1).witness, evidence } };
    const { errors } = await verify(result(ir));
    expect(fieldsOf(errors)).toEqual(["result_ir.open_defects[0].evidence.path", "result_ir.witness.evidence.path"]);
  });

  it.each([workspace, `${workspace}-alias`])("may reach a file inside in any way", async (folder) => {
    const paths = ["./notes.md", "link-in", "..dots/a.txt", join(folder, "notes.md"), BODY];
    const reply = result(citing(...paths.map((path) => ({ path }))));
    expect((await verify(reply, { workspace: folder })).errors).toEqual([]);
  });

  it("may name a file that the body holds, and one that is nowhere is a finding", async () => {
    const files = [BODY, "notes.md"].map((path) => ({ filename: "new.py", evidence: { path } }));
    const { ok, findings } = await verify(result({ files }));
    expect([ok, fieldsOf(findings)]).toEqual([true, ["result_ir.files[1].filename"]]);
  });
});

describe("a citation", () => {
  it.each([
    ["RS-05", "section", "# Totals", "# totals"],
    ["RS-06", "observed", "revenue: 42", "revenue:  42"],
  ])("%s: has its %s checked verbatim, and a miss does not block", async (_, part, right, wrong) => {
    const ir = citing({ path: "notes.md", [part]: right }, { path: "notes.md", [part]: wrong });
    expect(await verify(result(ir))).toMatchObject({
      ok: true,
      findings: [`result_ir.reconciliation[1].evidence.${part}: "${wrong}" does not appear in "notes.md"`],
    });
  });

  it("RS-07: may quote nothing", async () => {
    expect(await verify(result(citing({ path: "notes.md" })))).toMatchObject({ ok: true, findings: [] });
  });

  it("holds across line endings, either way round", async () => {
    const ir = citing({ path: "notes.md", observed: "42\ncosts" }, { path: BODY, observed: "one\r\ntwo" });
    expect(await verify(result(ir, "one\ntwo"))).toMatchObject({ ok: true, findings: [] });
  });

  it("of a huge, a binary or an empty file never holds unseen", async () => {
    const image = Buffer.from("PNG\0PNG");
    const workspace = newWorkspace({ image, large: "PNG", vast: "PNG", empty: "" });
    truncateSync(join(workspace, "large"), 17 << 20);
    truncateSync(join(workspace, "vast"), 2 ** 31);
    const text = result(citing(...["image", "large", "vast", "empty"].map((path) => ({ path, observed: "PNG" }))));
    const { errors, findings, refs } = await inspect({ text, workspace });
    expect(errors).toEqual([]);
    expect(findings).toEqual(
      ["is binary", "16 MiB", "1 GiB", "does not appear"].map((why) => expect.stringContaining(why)),
    );
    const large = Buffer.concat([Buffer.from("PNG")], 17 << 20);
    expect(refs.evidence.map((ref) => ref.sha256)).toEqual([sha256(image), sha256(large), undefined, sha256("")]);
    expect(refs.evidence.some(({ held }) => held)).toBe(false);
  });
});

describe("a witness", () => {
  const witnesses = {
    none: undefined,
    positive: factors(7, 13).witness,
    proof: { polarity: "negative", basis: "proof", argument: "By parity." },
    search: { polarity: "negative", basis: "search", nodes_explored: 9 },
  };
  const verifiers = { no: undefined, accepting: () => ({ valid: true }), rejecting: async () => ({ valid: false }) };

  it.each([
    ["none", "no", true, "unwitnessed"],
    ["none", "accepting", true, "unwitnessed"],
    ["positive", "no", true, "provisional"],
    ["proof", "no", true, "provisional"],
    ["search", "no", false, "unwitnessed"],
    ["positive", "accepting", true, "verified"],
    ["search", "accepting", true, "verified"],
    ["proof", "rejecting", false, "unwitnessed"],
  ] as const)("%s, with %s verifier: ok is %s, and it is %s", async (witness, which, ok, verdict) => {
    const [reply, verifier] = [result({ witness: witnesses[witness] }), verifiers[which]];
    expect(await verify(reply, { verifier })).toMatchObject({ ok, verdict });
    expect(await verify(reply, { verifier, requireVerified: true })).toMatchObject({
      ok: verdict === "verified",
      verdict,
    });
  });

  it("goes to a verifier that is a tool, whose schema may refuse it", async () => {
    expect((await verify(result(factors(7, 13)), { verifier })).verdict).toBe("verified");
    expect((await verify(result(factors(7, 12)), { verifier })).errors).toEqual([
      "result_ir.witness: the verifier rejected it: the product is 84",
    ]);
    expect((await verify(result(factors("7")), { verifier })).errors[0]).toContain("input.witness.data[0]");
  });

  it("is not verified by an answer that only looks true", async () => {
    for (const answer of [true, { valid: "false" }, undefined])
      await expect(verify(result(factors(1)), { verifier: () => answer })).rejects.toThrow("must answer { valid");
  });

  it("is never run", async () => {
    const mark = join(workspace, "ran");
    const code = `require("fs").writeFileSync(${JSON.stringify(mark)}, "")`;
    expect((await verify({ code, ...factors(code) })).verdict).toBe("provisional");
    expect(existsSync(mark)).toBe(false);
  });
});

it("rejects bad options, and a verifier that needs approval", async () => {
  await expect(verifyResult(result(), {} as any)).rejects.toThrow('"workspace" is missing');
  await expect(verify(result(), { workspace: join(workspace, "gone") })).rejects.toThrow("is not a folder");
  await expect(verify(result(), { verifer: verifier })).rejects.toThrow('unknown field "verifer"');
  const guarded = { ...verifier, tool: { ...verifier.tool, approval: "always" } };
  await expect(verify(result(factors(91)), { verifier: guarded })).rejects.toThrow("needs approval");
});
