import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import type { ApprovalOutput } from "../../definition/kinds/approval.js";
import type { SuspendStep } from "../../definition/kinds/suspend.js";
import type { Bindings } from "../../definition/step.js";
import { asText } from "./compile-calls.js";
import type { CompileContext, CompiledStep } from "./context.js";
import { standardSchema, type Violation, validatorOf } from "./json-schema.js";
import type { ManifestStep } from "./manifest.js";
import { timeoutRoute } from "./routes.js";

export function compileApproval(
  step: ManifestStep<"approval">,
  defaultNext: string,
  { select }: CompileContext,
): CompiledStep {
  const prompt = select(step.prompt);
  const onReject = step.on_reject?.next;
  const onTimeout = timeoutRoute({ step, defaultNext });
  return {
    step: {
      kind: "approval",
      id: step.id,
      prompt: (b) => asText(prompt(b), "prompt"),
      approvers: step.approvers.flatMap(({ role, userId }) => [role, userId].filter((name) => name !== undefined)),
      artifacts: step.artifacts && select(step.artifacts),
      value: step.inputs === undefined ? undefined : select(step.inputs),
      timeoutMs: step.timeout_ms,
      continueOnReject: onReject !== undefined || onTimeout !== undefined,
    },
    route(b) {
      const { approved, who, role, note } = b.steps[step.id] as ApprovalOutput;
      if (approved) return defaultNext;
      const target = who === "timeout" ? onTimeout : onReject;
      if (target !== undefined) return target;
      throw new RunError("approval_rejected", `rejected by ${who ?? role}${note ? `: ${note}` : ""}`);
    },
  };
}

// AIP-15 binds `eventName` and `eventPayload`, and its examples also read the payload's fields directly.
const received = (eventName: string, payload: unknown): object => ({
  ...(isRecord(payload) ? payload : {}),
  eventName,
  eventPayload: payload ?? {},
});

export function compileSuspend(step: ManifestStep<"suspend">, defaultNext: string): CompiledStep {
  const { on, timeout_ms = step.timeout_ms } = step.resume;
  const suspend: SuspendStep = {
    kind: "suspend",
    id: step.id,
    on,
    timeoutMs: timeout_ms,
    output: ({ event, payload }) => received(event, payload),
  };
  if (step.outputs !== undefined) {
    // The payload's schema is not told which event came, so the payload is tried with each event's name. If it fits
    // with none, it is refused and the step goes on waiting.
    const validate = validatorOf(step.outputs);
    suspend.payloadSchema = standardSchema({}, (payload): Violation[] => {
      const results = on.map((event) => validate(received(event, payload)));
      return results.reduce((fewest, result) => (result.length < fewest.length ? result : fewest));
    });
  }

  const onTimeout = timeoutRoute({ step, defaultNext });
  if (onTimeout === undefined) return { step: suspend };
  suspend.catch = {
    codes: ["suspend_timeout"],
    steps: [{ kind: "transform", id: `${step.id}:timeout`, compute: () => ({ timedOut: true }) }],
  };
  // A timeout is recognised by the absence of `eventName`, since a payload may have a `timedOut` of its own.
  const timedOut = (b: Bindings): boolean => !Object.hasOwn(b.steps[step.id] as object, "eventName");
  return { step: suspend, route: (b) => (timedOut(b) ? onTimeout : defaultNext), hasNoOutput: timedOut };
}
