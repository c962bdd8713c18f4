import { type ZodType, z } from "zod";
import type { TaskGraph as Graph } from "../../contracts/graphs/graph.js";
import { buildGraphSchema } from "./build-schema.js";

export type TaskGraph = Graph;

/** A task graph's zod schema, for an agent's `outputSchema`. It refuses cycles and unknown dependencies too. */
export const TaskGraph: ZodType<Graph, Graph> = buildGraphSchema(z);
