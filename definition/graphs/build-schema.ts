import type { z as Zod, ZodType } from "zod";
import { conditions, continuations, failureModes, type TaskGraph } from "../../contracts/graphs/graph.js";
import { checkGraph } from "./check-graph.js";

/** Takes zod as an argument, because the interpreter's modules are frozen in the sandbox, which zod cannot bear. */
export function buildGraphSchema(z: typeof Zod): ZodType<TaskGraph, TaskGraph> {
  const edge = z.union([z.string(), z.strictObject({ task: z.string(), when: z.enum(conditions) })]);
  const common = {
    id: z.string().describe('Unique in the graph: letters, digits, "-" and "_"'),
    dependsOn: z.array(edge).optional().describe("The tasks that must end before this one starts"),
  };
  const input = z
    .unknown()
    .optional()
    .describe('Any JSON. A whole string such as "$steps.<id>.field" stands for that part of a dependency\'s output');
  const prompt = z.string();
  const task = z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.literal("tool"), ...common, tool: z.string(), input }),
    z.strictObject({ kind: z.literal("agent"), ...common, adapter: z.string(), prompt }),
    z.strictObject({ kind: z.literal("workflow"), ...common, workflow: z.string(), input }),
    z.strictObject({ kind: z.literal("approval"), ...common, prompt }),
  ]);
  const graph = z.strictObject({
    name: z.string(),
    tasks: z.array(task),
    failure: z.enum(failureModes).optional().describe('"block" skips what depends on a failure; "edges" obeys "when"'),
    continuation: z.enum(continuations).optional().describe('Default: "message", which reports the outcome back'),
  });
  return graph.superRefine((value, context) => {
    for (const message of checkGraph(value)) context.addIssue({ code: "custom", message });
  });
}
