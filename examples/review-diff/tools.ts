// A tool is a contract. git.driver.ts implements these three.
import { defineTool } from "perdure";
import { z } from "zod";

export const listChanges = defineTool({
  id: "git.changes",
  description: "Gives the diff of each text file that differs from a revision.",
  inputSchema: z.object({ repo: z.string(), base: z.string() }),
  outputSchema: z.array(z.object({ file: z.string(), diff: z.string() })),
  idempotent: true,
});

export const readSource = defineTool({
  id: "git.read",
  description: "Reads a file of the repository, as it is after the change, with line numbers.",
  inputSchema: z.object({ file: z.string().describe("A path from the repository's root") }),
  outputSchema: z.string(),
  idempotent: true,
});

export const writeReport = defineTool({
  id: "review.write",
  description: "Writes the report.",
  inputSchema: z.object({ path: z.string(), markdown: z.string() }),
  outputSchema: z.object({ path: z.string() }),
  idempotent: true,
  mutates: ["file:report"],
});
