// Perdure 0.1.0 ran `stored`, which gave the hashes in stored.test.ts. An edit here must leave its steps as they are.
import { defineTool } from "perdure";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { dated, desk, older } from "./stored.driver.mjs";

const ask = (id, more) => ({ kind: "agent", id, adapter: "anthropic/scripted", prompt: id, cacheable: true, ...more });
const offering = (...tools) => ({ tools: tools.map((tool) => ({ tool, candidates: [desk] })) });
const taking = (inputSchema) =>
  offering(defineTool({ id: "dated", description: "", inputSchema, outputSchema: z.any() }));
const nested = z.lazy(() => z.array(z.union([z.string(), nested])));

export const stored = {
  id: "stored",
  steps: [
    ask("date", { outputSchema: z.object({ at: z.date(), ids: z.set(z.bigint()) }) }),
    ask("v3", { outputSchema: z3.object({ city: z3.string() }) }),
    ask("default", { outputSchema: z.object({ limit: z.int().default(10) }) }),
    ask("mini", taking(mini.object({ city: mini.string() }))),
    ask("wrapped", taking(nested)),
    ask("driver-file", offering(dated, older)),
  ],
};
