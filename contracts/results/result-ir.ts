import type { Json } from "../json.js";

/** The path that cites the reply's own `body`. */
export const BODY_PATH = "execution://body";

export interface Evidence {
  /** A file in the workspace, or `execution://body`. */
  path: string;
  /** A heading or a name, verbatim. */
  section?: string;
  /** A quote, verbatim. */
  observed?: string;
}

export interface FileItem {
  filename: string;
  satisfies: string[];
  evidence: Evidence;
}

export interface ReconciliationItem {
  requirement: string;
  status: "satisfied" | "partial" | "open";
  evidence: Evidence;
}

export interface DefectItem {
  description: string;
  id?: string;
  evidence?: Evidence;
}

/** What lets a verifier check the answer: a solution, or the grounds for saying that there is none. */
export type Witness = { evidence?: Evidence } & (
  | { polarity: "positive"; data: Json }
  | { polarity: "negative"; basis: "search"; nodes_explored: number; search_exhausted?: true }
  | { polarity: "negative"; basis: "proof"; argument: string }
);

/** The record that travels beside a deliverable. */
export interface ResultIR {
  files: FileItem[];
  reconciliation: ReconciliationItem[];
  open_defects: DefectItem[];
  witness?: Witness;
}

export type ResultReply =
  | { kind: "RESULT"; body: string; result_ir: ResultIR }
  | { kind: "REQUEST_INPUT" | "BLOCKED_BY_HIGHER_PRIORITY"; body: string };

export type Verdict = "verified" | "provisional" | "unwitnessed";

/** What an agent step with `result` binds. */
export interface ResultOutput {
  sessionId: string;
  body: string;
  result_ir: ResultIR;
  /** What did not hold, and did not block. Each begins with its field. */
  findings: string[];
  verdict: Verdict;
}

const KiB = 1024;
const MiB = 1024 * KiB;

/** `docs/results.md` states each one. */
export const resultLimits = {
  /** Entries in each list of an IR. */
  entries: 1_000,
  pathLength: 1_024,
  /** A larger file is hashed, but not searched for quotes. */
  searchedBytes: 16 * MiB,
  /** What one check reads in all. */
  readBytes: 1024 * MiB,
  standardBytes: 128 * KiB,
  /** Errors that a repair turn, or a failure, spells out. */
  listedErrors: 100,
  /** `REQUEST_INPUT` replies in one step. */
  questions: 50,
} as const;
