import type { Envelope } from "./envelope.js";
import { isRecord, type JsonObject } from "./json.js";
import { clip, listChoices } from "./text.js";

const REASON_BYTES = 32_000;

// Errors are recognised by a registered symbol: `instanceof` fails between two copies of the package, and between
// the sandbox and Node.
const toolErrorBrand = Symbol.for("perdure.ToolError");
const runErrorBrand = Symbol.for("perdure.RunError");
const cancelledBrand = Symbol.for("perdure.Cancelled");

const hasBrand = (value: unknown, brand: symbol): boolean => isRecord(value) && brand in value;

/** What a driver throws to fail its step with a code of its own, and to say whether another attempt could help. */
export class ToolError extends Error {
  override readonly name: string = "ToolError";
  readonly code: string;
  readonly retryable: boolean;
  readonly retryAfterMs?: number;

  constructor(fields: { code: string; message: string; retryable?: boolean; retryAfterMs?: number; cause?: unknown }) {
    super(fields.message, fields.cause === undefined ? undefined : { cause: fields.cause });
    Object.defineProperty(this, toolErrorBrand, { value: true });
    this.code = fields.code;
    this.retryable = fields.retryable ?? false;
    this.retryAfterMs = fields.retryAfterMs;
  }

  static is(error: unknown): error is ToolError {
    return hasBrand(error, toolErrorBrand);
  }
}

/** A {@link RunError} as data. */
export interface Failure {
  code: string;
  /** What happened, without the step and the code. */
  message: string;
  step?: string;
  data?: JsonObject;
}

/** Why a step, and so perhaps its run, failed. Its message reads `step 'each[2]/fetch': timeout — …`. */
export class RunError extends Error {
  override readonly name: string = "RunError";
  readonly code: string;
  /** What happened, without the step and the code. */
  readonly reason: string;
  /** The failing step's full path. */
  readonly step?: string;
  readonly data?: JsonObject;
  /** The failed run's envelope, on the error that `runWorkflow` throws. */
  envelope?: Envelope;

  constructor(code: string, reason: string, { step, data }: Pick<Failure, "step" | "data"> = {}) {
    // A reason may quote what a user sent, and a failure must fit in history.
    reason = clip(reason, REASON_BYTES);
    super(`${step === undefined ? "" : `step '${step}': `}${code} — ${reason}`.toWellFormed());
    Object.defineProperty(this, runErrorBrand, { value: true });
    this.code = code;
    this.reason = reason;
    this.step = step;
    this.data = data;
  }

  static is(error: unknown): error is RunError {
    return hasBrand(error, runErrorBrand);
  }

  static from({ code, message, step, data }: Failure): RunError {
    return new RunError(code, message, { step, data });
  }

  toFailure(): Failure {
    return { code: this.code, message: this.reason, step: this.step, data: this.data };
  }
}

/** Unwinds work that was cancelled. Neither `catch` nor `collect` stops it. */
export class Cancelled extends Error {
  override readonly name: string = "Cancelled";

  constructor() {
    super("cancelled");
    Object.defineProperty(this, cancelledBrand, { value: true });
  }

  static is(error: unknown): error is Cancelled {
    return hasBrand(error, cancelledBrand);
  }
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  if (isRecord(thrown) && typeof thrown.message === "string") return thrown.message;
  try {
    return String(thrown);
  } catch {
    return "a value that cannot be printed was thrown";
  }
}

/** A mistake in the user's files, config or options. Its message is complete, so a terminal needs no stack. */
export class ProjectError extends RunError {
  constructor(reason: string, options?: ErrorOptions) {
    super("invalid_workflow", reason);
    // It is no run's failure, and may be about the config or the server, so the code would only mislead a reader.
    this.message = reason;
    if (options !== undefined) this.cause = options.cause;
  }
}

/** Returns one error that lists all of the problems. */
export function problemsError(code: string, problems: string[]): RunError {
  const list = listChoices(problems, 100, "\n- ");
  return new RunError(code, problems.length === 1 ? list : `${problems.length} problems:\n- ${list}`);
}
