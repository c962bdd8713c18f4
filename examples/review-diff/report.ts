import { z } from "zod";

export const findingsSchema = z.object({
  findings: z.array(z.object({ line: z.number(), severity: z.enum(["high", "medium", "low"]), problem: z.string() })),
});

export type Finding = z.infer<typeof findingsSchema>["findings"][number];

/** A file's confirmed findings, or why it was not reviewed. */
export type Review = { file: string } & ({ findings: Finding[] } | { missed: string });

/** File names and a model's words stay text: neither can add a link, an image or a heading. */
const plain = (text: string): string => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>#|~&:]/g, "\\$&");

export function summarise(reviews: Review[]): string {
  const reviewed = reviews.filter((review) => "findings" in review);
  const count = reviewed.flatMap(({ findings }) => findings).length;
  return `Confirmed findings: ${count}. Files reviewed: ${reviewed.length} of ${reviews.length}.`;
}

export function renderReport(reviews: Review[]): string {
  const sections = reviews.flatMap((review) => {
    const lines =
      "missed" in review
        ? [`Not reviewed: ${plain(review.missed)}`]
        : review.findings.map(({ line, severity, problem }) => `- **${severity}**, line ${line}: ${plain(problem)}`);
    return lines.length === 0 ? [] : [`## ${plain(review.file)}`, lines.join("\n")];
  });
  return `${["# Review", summarise(reviews), ...sections].join("\n\n")}\n`;
}
