// Reviews each file of a git diff: one agent looks for bugs, and another tries to refute them. It needs a key, or a
// local model: {"adapter": "openai-compatible/qwen3"}, with OPENAI_COMPATIBLE_BASE_URL set.
//
//   ANTHROPIC_API_KEY=… perdure run examples/review-diff/workflow.ts --input '{"base": "HEAD~1"}' --max-cost 2 --cache-key review
import { workflow } from "perdure";
import { z } from "zod";
import { listChanges, readSource, writeReport } from "./git.driver.js";
import { findingsSchema, type Review, renderReport, summarise } from "./report.js";

const inputSchema = z
  .strictObject({
    repo: z.string().min(1).default("."),
    base: z.string().min(1).default("HEAD"),
    adapter: z.string().min(1).default("anthropic/claude-sonnet-5-5"),
    report: z.string().min(1).default("review.md"),
  })
  .prefault({});

export const reviewDiff = workflow({ id: "review-diff", description: "Reviews the files of a git diff.", inputSchema })
  .tool("changes", { tool: listChanges, input: ({ input: { repo, base } }) => ({ repo, base }) })
  .pipeline("review", {
    over: (b) => b.steps.changes,
    concurrency: 4,
    onError: "collect", // A file that cannot be reviewed goes into the report, and the others go on.
    onBudget: "stop", // At the cap, what was paid for is still reported.
    stages: (p) =>
      p
        .stage((s, { file, diff }) =>
          s.agent("find", {
            adapter: (b) => b.input.adapter,
            system: "You review code. Report bugs that the change brings in, and nothing about style.",
            prompt: `Review this change to ${file}:\n\n${diff}`,
            outputSchema: findingsSchema,
            cacheable: true, // Under the same --cache-key, a file whose diff is unchanged costs nothing.
          }),
        )
        .stage((s, { file, diff }, _index, { output: { findings } }) =>
          findings.length === 0
            ? s.transform("verify", () => ({ output: { findings } }))
            : s.agent("verify", {
                adapter: (b) => b.input.adapter,
                system: "You check a reviewer's findings. Read the code, try to refute each, and keep those that hold.",
                prompt: `Findings in ${file}:\n${JSON.stringify(findings)}\n\nThe change:\n${diff}`,
                tools: [readSource],
                context: (b) => ({ repo: b.input.repo }),
                outputSchema: findingsSchema,
                cacheable: true,
              }),
        ),
  })
  .transform("reviews", ({ steps: { changes, review } }) =>
    review.results.map((result): Review => {
      const file = changes[result.index]?.file ?? "";
      if (result.status === "fulfilled") return { file, findings: result.value.output.findings };
      return { file, missed: result.status === "rejected" ? result.error : "the budget ran out" };
    }),
  )
  .approval("publish", {
    prompt: (b) => `${summarise(b.steps.reviews)} Write ${b.input.report}?`,
    artifacts: (b) => b.steps.reviews,
  })
  .tool("report", {
    tool: writeReport,
    input: (b) => ({ path: b.input.report, markdown: renderReport(b.steps.reviews) }),
  })
  .returns((b) => ({ summary: summarise(b.steps.reviews), report: b.steps.report.path }));
