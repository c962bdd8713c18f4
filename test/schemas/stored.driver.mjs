import { defineDriver, defineTool, implementTool } from "perdure";
import { z } from "zod";
import { z as z3 } from "zod/v3";

const toolOf = (id, inputSchema) => defineTool({ id, description: id, inputSchema, outputSchema: z.string() });

export const dated = toolOf("dated", z.object({ at: z.date() }));
export const older = toolOf("older", z3.object({ city: z3.string() }));

export const desk = defineDriver({
  id: "desk",
  name: "Desk",
  description: "Does nothing.",
  kind: "builtin",
  implements: [{ tool: "dated" }, { tool: "older" }],
  implementations: [dated, older].map((tool) => implementTool(tool, () => "ok")),
});
