// A tool is a contract. files.driver.ts implements these three.
import { defineTool } from "perdure";
import { z } from "zod";

const packageSchema = z.object({
  name: z.string(),
  version: z.string(),
  /** Where it is installed, if it is. */
  folder: z.string(),
  /** What the lockfile says, if anything. */
  licence: z.string().optional(),
});

const licensedSchema = z.object({ name: z.string(), version: z.string(), licence: z.string() });

const findingsSchema = z.object({
  within: z.array(licensedSchema),
  outside: z.array(licensedSchema),
  unreadable: z.array(z.object({ name: z.string(), version: z.string(), reason: z.string() })),
});

const reportSchema = z.object({
  lockfile: z.string(),
  allowed: z.array(z.string()),
  report: z.string(),
  findings: findingsSchema,
  approval: z.object({ who: z.string().optional(), note: z.string().optional() }).optional(),
});

export type Package = z.infer<typeof packageSchema>;
export type Licensed = z.infer<typeof licensedSchema>;
export type Findings = z.infer<typeof findingsSchema>;
export type Report = z.infer<typeof reportSchema>;

export const listPackages = defineTool({
  id: "lockfile.list",
  description: "Lists the distinct packages of an npm lockfile.",
  inputSchema: z.object({ lockfile: z.string() }),
  outputSchema: z.array(packageSchema),
  idempotent: true,
});

export const readLicence = defineTool({
  id: "licence.read",
  description: "Finds the licence that a package declares.",
  inputSchema: packageSchema,
  outputSchema: licensedSchema,
  idempotent: true,
  dispatch: "batch", // Hundreds of short calls share one activity, and each still has its own outcome.
});

export const writeReport = defineTool({
  id: "report.write",
  description: "Writes the findings as Markdown.",
  inputSchema: reportSchema,
  outputSchema: z.object({ path: z.string() }),
  idempotent: true,
  mutates: ["file:report"],
});
