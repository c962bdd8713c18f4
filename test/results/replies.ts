import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";

export const NOTES = "# Totals\r\nrevenue: 42\r\ncosts: 40\r\n";
export const BODY = "execution://body";

export const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

/** Gives a function that makes a workspace with these files, alone in a scratch folder. */
export function useWorkspaces() {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "perdure-results-")));
  afterAll(() => rmSync(scratch, { recursive: true, force: true }));
  return (files: Record<string, string | Buffer> = {}) => {
    const workspace = join(mkdtempSync(join(scratch, "case-")), "work");
    for (const [name, content] of Object.entries({ "notes.md": NOTES, ...files })) {
      mkdirSync(dirname(join(workspace, name)), { recursive: true });
      writeFileSync(join(workspace, name), content);
    }
    return workspace;
  };
}

export const result = (result_ir: unknown = {}, body = "The profit is 2.") =>
  JSON.stringify({ kind: "RESULT", body, result_ir });

export const citing = (...all: object[]) => ({
  reconciliation: all.map((evidence) => ({ requirement: "State the profit", status: "satisfied", evidence })),
});

export const factors = (...data: unknown[]) => ({ witness: { polarity: "positive", data } });
