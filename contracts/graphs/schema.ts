import { type ZodType, z } from "zod";
import { buildGraphSchema } from "./build-schema.js";
import type { TaskGraph as Graph } from "./graph.js";

export type TaskGraph = Graph;

/** A task graph's zod schema, for an agent's `outputSchema`. It refuses cycles and unknown dependencies too. */
export const TaskGraph: ZodType<Graph, Graph> = buildGraphSchema(z);
