import { z } from "zod";

export const packageSchema = z.object({
  name: z.string(),
  version: z.string(),
  /** Where it is installed, if it is. */
  folder: z.string(),
  /** What the lockfile says, if anything. */
  licence: z.string().optional(),
});

export const licensedSchema = z.object({ name: z.string(), version: z.string(), licence: z.string() });

const findingsSchema = z.object({
  within: z.array(licensedSchema),
  outside: z.array(licensedSchema),
  unreadable: z.array(z.object({ name: z.string(), version: z.string(), reason: z.string() })),
});

export const reportSchema = z.object({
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
