import { defineTool } from "perdure";
import { z } from "zod";

export const fromDriverFile = defineTool({
  id: "from-driver-file",
  description: "Has its key only in Node, and reads a default in it.",
  inputSchema: z.object({ tenant: z.any().default("anyone") }),
  limits: { key: ({ tenant }) => tenant, concurrency: 1 },
  execute: async ({ input }) => input.tenant,
});
