import type { Ref } from "../../contracts/envelope.js";
import { defined } from "../../contracts/json.js";
import type { Inspection } from "../../contracts/results/operations.js";
import { resultLimits } from "../../contracts/results/result-ir.js";
import { clip } from "../../contracts/text.js";
import { sha256 } from "../../storage/content.js";
import { type CitedSource, readSource } from "./read-source.js";
import { type Citation, quoted, type Resolved, type Target } from "./resolve-paths.js";

const withLf = (text: string): string => text.replace(/\r\n?/g, "\n");

type Miss = { part: "section" | "observed"; why: string };

/** Returns each part of a citation that was not found in its source. */
function missesOf({ evidence, target }: Citation, { text, why }: CitedSource): Miss[] {
  return (["section", "observed"] as const).flatMap((part) => {
    const cited = evidence[part];
    if (!cited || text?.includes(withLf(cited))) return [];
    const name = quoted(target.name);
    return { part, why: `${quoted(cited)} ${why ? `was not checked: ${name} ${why}` : `does not appear in ${name}`}` };
  });
}

function evidenceRef({ field, claim, evidence, target }: Citation, hash: string | undefined, misses: Miss[]): Ref {
  const [section, observed] = [evidence.section, evidence.observed].map((text) => (text ? clip(text, 300) : undefined));
  const cited = observed ?? section;
  const support = cited === undefined ? "nothing quoted" : quoted(cited);
  return defined({
    type: "citation",
    label: clip(claim, 200),
    path: target.name,
    sha256: hash,
    held: misses.length === 0,
    description: misses.length === 0 ? support : misses.map(({ why }) => why).join("; "),
    field,
    section,
    observed,
  });
}

/** Reads each target once and one at a time, so that one file's text is all that is in memory. */
async function* readAll(targets: Target[], body: string, signal?: AbortSignal): AsyncGenerator<[string, CitedSource]> {
  let bytesLeft: number = resultLimits.readBytes;
  for (const [name, target] of new Map(targets.map((target) => [target.name, target]))) {
    if (target.found === "body") yield [name, { sha256: sha256(body), text: body }];
    else if (target.bytes > bytesLeft)
      yield [name, { why: `is past the ${resultLimits.readBytes >> 30} GiB that one check reads` }];
    else {
      bytesLeft -= target.bytes;
      yield [name, await readSource(target, signal)];
    }
  }
}

/** Checks that what each citation quotes is in its source. What it finds is reported, and never rejects the reply. */
export async function checkCitations(
  { citations, files }: Resolved,
  { body, root, signal }: { body: string; root: string; signal?: AbortSignal },
): Promise<Pick<Inspection, "findings" | "refs">> {
  const targets = [...citations, ...files].flatMap(({ target }) => target ?? []);
  const hashes = new Map<string, string | undefined>();
  const missed = new Map<Citation, Miss[]>();
  for await (const [name, source] of readAll(targets, body, signal)) {
    hashes.set(name, source.sha256);
    const searched = { ...source, text: source.text && withLf(source.text) };
    for (const citation of citations)
      if (citation.target.name === name) missed.set(citation, missesOf(citation, searched));
  }

  const findings: string[] = [];
  const artifacts = files.map(({ field, item, target }): Ref => {
    if (target === undefined) findings.push(`${field}: ${quoted(item.filename)} does not exist in the workspace`);
    return defined({
      type: "file",
      label: item.filename,
      path: target?.name,
      sha256: target && hashes.get(target.name),
      workspace: target?.found === "file" ? root : undefined,
      description: target ? undefined : "does not exist in the workspace",
    });
  });
  const evidence = citations.map((citation) => {
    const misses = missed.get(citation) ?? [];
    findings.push(...misses.map(({ part, why }) => `${citation.field}.${part}: ${why}`));
    return evidenceRef(citation, hashes.get(citation.target.name), misses);
  });
  return { findings, refs: { evidence, artifacts } };
}
