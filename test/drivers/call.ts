import { type Driver, defineTool, type Envelope, runWorkflow } from "perdure";
import { z } from "zod";

export const tool = defineTool({ id: "probe", description: "", inputSchema: z.any(), outputSchema: z.any() });

/** Runs one call in this process. A step with a `retry` is safe to repeat, so only `"safe"` has one. */
export async function call(driver: Driver, input: unknown = {}, fields: object | "safe" = {}, args: object = {}) {
  const policy = fields === "safe" ? { retry: { initialMs: 1 } } : fields;
  const step = { kind: "tool", id: "only", tool, candidates: [driver], input: () => input, ...policy };
  const envelope: Envelope<any> = await runWorkflow({ workflow: { id: "test", steps: [step] } as any, ...args }).then(
    ({ envelope }) => envelope,
    (error) => error.envelope ?? Promise.reject(error),
  );
  const { code, message } = envelope.error;
  return { output: envelope.outputs.result, code, message, attempts: envelope.steps[0]?.attempts, envelope };
}
