// Checks the licence of every package in a package-lock.json, and asks a person if any is outside the allowed list.
//
//   perdure run examples/licence-audit/workflow.ts --input '{"allowed": ["MIT", "ISC", "Apache-2.0"]}'
import { workflow } from "perdure";
import { z } from "zod";
import { listPackages, readLicence, writeReport } from "./files.driver.js";
import { collectFindings, question } from "./findings.js";

/** Licences that ask nothing of the code that merely depends on a package. */
const usuallyAllowed = [
  ...["MIT", "MIT-0", "ISC", "0BSD", "BSD-2-Clause", "BSD-3-Clause", "Apache-2.0", "BlueOak-1.0.0", "Zlib"],
  ...["Python-2.0", "MPL-2.0", "Unlicense", "CC0-1.0", "CC-BY-3.0", "CC-BY-4.0"],
];

const inputSchema = z
  .strictObject({
    lockfile: z.string().min(1).default("package-lock.json"),
    allowed: z.array(z.string().min(1)).default(usuallyAllowed),
    report: z.string().min(1).default("licence-report.md"),
  })
  .prefault({});

export const licenceAudit = workflow({ id: "licence-audit", description: "Audits a lockfile's licences.", inputSchema })
  .tool("packages", { tool: listPackages, input: (b) => ({ lockfile: b.input.lockfile }) })
  .map("licences", {
    over: (b) => b.steps.packages,
    parallelism: 0, // No cap.
    onError: "collect", // A package that cannot be read goes into the report, and the audit goes on.
    body: (s, item) => s.tool("read", { tool: readLicence, input: () => item }),
  })
  .transform("findings", (b) => collectFindings(b.steps.licences.results, b.input.allowed))
  .branch("exceptions", {
    cond: (b) => b.steps.findings.outside.length > 0,
    then: (s) =>
      s
        .tool("draft", {
          tool: writeReport,
          input: (b) => ({ ...b.input, findings: b.steps.findings }),
        })
        // The run waits here, for days if need be, with or without a process alive. A rejection fails it.
        .approval("review", { prompt: (b) => question(b.steps.findings), artifacts: (b) => [b.steps.draft.path] }),
  })
  .tool("report", {
    tool: writeReport,
    input: (b) => ({ ...b.input, findings: b.steps.findings, approval: b.steps.review }),
  })
  .returns(({ input, steps: { packages, findings } }) => ({
    packages: packages.length,
    allowed: findings.within.length,
    approvedExceptions: findings.outside.length,
    unreadable: findings.unreadable.length,
    report: input.report,
  }));
