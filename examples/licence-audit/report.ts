import { countByLicence, packageCount } from "./findings.js";
import type { Licensed, Report } from "./schemas.js";

export function renderReport({ lockfile, allowed, findings, approval }: Report): string {
  const { within, outside, unreadable } = findings;
  const total = within.length + outside.length + unreadable.length;
  const rowOf = ({ name, version, licence }: Licensed): string[] => [name, version, licence];

  const paragraphs = [
    "# Licence report",
    `${code(lockfile)} has ${packageCount(total)}: ${within.length} allowed, ` +
      `${outside.length} outside the allowed list, and ${unreadable.length} whose licence could not be read.`,
    ...(outside.length > 0 ? [decision(approval)] : []),
    `Allowed: ${allowed.map(code).join(", ") || "none"}.`,
    ...section("Outside the allowed list", ["Package", "Version", "Licence"], outside.map(rowOf)),
    ...section(
      "Could not be read: check these by hand",
      ["Package", "Version", "Why"],
      unreadable.map(({ name, version, reason }) => [name, version, reason]),
    ),
    ...section("Licences in use", ["Licence", "Packages"], countByLicence([...within, ...outside])),
    ...section("Allowed packages", ["Package", "Version", "Licence"], within.map(rowOf)),
  ];
  return `${paragraphs.join("\n\n")}\n`;
}

function decision(approval: Report["approval"]): string {
  if (!approval) return "**The exceptions have not been approved.**";
  const by = approval.who ? ` by ${code(approval.who)}` : "";
  return `**The exceptions were approved**${by}${approval.note ? `: ${code(approval.note)}` : ""}.`;
}

function section(title: string, header: string[], rows: (string | number)[][]): string[] {
  if (rows.length === 0) return [];
  const cell = (value: string | number): string =>
    typeof value === "number" ? `${value}` : code(value).replaceAll("|", "\\|");
  const lines = [header, header.map(() => "---"), ...rows.map((row) => row.map(cell))];
  return [`## ${title}`, lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n")];
}

/** A package's author wrote this text. In a code span it cannot become a link, an image or HTML. */
function code(text: string): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\s]+/gu, " ").trim();
  return line && `\`${line.replaceAll("`", "'").replace(/\\+(?=\|)/g, "")}\``;
}
