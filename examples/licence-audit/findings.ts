// Pure functions, which the workflow calls in its selectors.
import type { ItemResult } from "perdure";
import type { Findings, Licensed, Package } from "./schemas.js";
import { isAllowed } from "./spdx.js";

export function collectFindings(results: ItemResult<Licensed, Package>[], allowed: string[]): Findings {
  const findings: Findings = { within: [], outside: [], unreadable: [] };
  for (const result of results) {
    if (result.status === "fulfilled") {
      findings[isAllowed(result.value.licence, allowed) ? "within" : "outside"].push(result.value);
    } else {
      const reason = result.status === "rejected" ? result.error.replace(/^.*?licence_unreadable — /, "") : "skipped";
      findings.unreadable.push({ name: result.item.name, version: result.item.version, reason });
    }
  }
  return findings;
}

/** Each licence with its number of packages, the commonest first. */
export function countByLicence(packages: Licensed[]): [licence: string, count: number][] {
  const counts = new Map<string, number>();
  for (const { licence } of packages) counts.set(licence, (counts.get(licence) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a);
}

export function question({ outside }: Findings): string {
  const licences = countByLicence(outside).map(([licence, count]) => `${licence} (${count})`);
  const shown = licences.length > 8 ? [...licences.slice(0, 7), `${licences.length - 7} more`] : licences;
  return `Accept ${packageCount(outside.length)} with a licence outside the allowed list? ${shown.join(", ")}`;
}

export function packageCount(count: number): string {
  return `${count} ${count === 1 ? "package" : "packages"}`;
}
