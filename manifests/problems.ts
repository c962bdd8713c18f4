import { ProjectError } from "../contracts/errors.js";
import type { FieldPath } from "../contracts/references.js";
import { clip, listChoices } from "../contracts/text.js";
import { fieldPath } from "../contracts/values.js";

export interface FilePosition {
  line: number;
  column: number;
}

export interface ManifestProblem extends FilePosition {
  /** A warning does not stop a manifest from running. */
  severity: "error" | "warning";
  file: string;
  /** Such as `steps[2].inputs.email`. Empty for the file as a whole. */
  field: string;
  message: string;
}

/** The problems of one file. */
export class ProblemReport {
  readonly problems: ManifestProblem[] = [];
  /** Finds a field's line and column, once the file has been parsed. */
  locate: (at: FieldPath) => FilePosition = () => ({ line: 1, column: 1 });

  constructor(readonly file: string) {}

  error(at: FieldPath, message: string, position = this.locate(at)): undefined {
    this.problems.push({ severity: "error", file: this.file, ...position, field: fieldPath("", at), message });
  }

  warn(at: FieldPath, message: string): void {
    this.problems.push({ severity: "warning", file: this.file, ...this.locate(at), field: fieldPath("", at), message });
  }

  /** Returns a copy, to which problems can be added without changing this report. */
  copy(): ProblemReport {
    return Object.assign(new ProblemReport(this.file), this, { problems: [...this.problems] });
  }
}

export function formatProblem({ file, line, column, field, message }: ManifestProblem): string {
  return `${file}:${line}:${column}: ${field === "" ? "" : `${clip(field, 200)}: `}${message}`;
}

/** Every error in a project's manifests. */
export class ManifestError extends ProjectError {
  constructor(readonly problems: readonly ManifestProblem[]) {
    const count = problems.length === 1 ? "1 error" : `${problems.length} errors`;
    super(`${count} in manifests:\n${listChoices(problems.map(formatProblem), 200, "\n")}`);
  }
}

export const quoted = (text: string): string => JSON.stringify(clip(text, 80));

/** Returns the advice that follows an unknown name: the nearest of the choices, or else all of them. */
export function suggest(name: string, choices: Iterable<string>, label: string): string {
  const all = [...choices];
  const meant = nearest(name, all);
  return meant === undefined ? `${label}: ${listChoices(all)}` : `Did you mean "${meant}"?`;
}

/** Returns the message for a name that is not among the choices, such as `unknown step "a". Steps: b, c`. */
export function unknownName(what: string, name: string, choices: Iterable<string>, label: string): string {
  return `unknown ${what} ${quoted(name)}. ${suggest(name, choices, label)}`;
}

export function nearest(name: string, choices: Iterable<string>): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_. ]/g, "");
  const wanted = plain(name);
  let best: string | undefined;
  let fewest = Math.min(Math.max(1, Math.floor(wanted.length / 3)), 4) + 1;
  for (const choice of choices) {
    const offered = plain(choice);
    const edits = Math.abs(offered.length - wanted.length) < fewest ? editDistance(wanted, offered) : fewest;
    if (edits < fewest) [best, fewest] = [choice, edits];
  }
  return best;
}

/** Counts a swap of two neighbours as one edit, since that is the commonest typo. */
function editDistance(a: string, b: string): number {
  let older: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? older[j - 2] : undefined;
      const replace = (above[j - 1] ?? 0) - (a[i - 1] === b[j - 1] ? 1 : 0);
      row.push(1 + Math.min(above[j] ?? 0, row[j - 1] ?? 0, replace, swap ?? replace));
    }
    [older, above] = [above, row];
  }
  return above[b.length] ?? 0;
}
