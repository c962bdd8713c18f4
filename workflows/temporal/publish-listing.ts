import { patched, upsertMemo, upsertSearchAttributes, workflowInfo } from "@temporalio/workflow";
import { canonicalJson, type Json } from "../../contracts/json.js";
import type { ListedDetail } from "../../contracts/run-status.js";
import { indexEntries, TAGS_KEY, TAGS_NOT_INDEXED, type Tags } from "../../contracts/tags.js";
import { internalWire } from "../../contracts/wire.js";
import type { Execution } from "../execution/execution.js";
import { givenEnvironment } from "./environment.js";

function keepInMemo(name: string, value: Json, absent: Json): void {
  const current = (workflowInfo().memo?.[name] ?? absent) as Json;
  if (canonicalJson(current) !== canonicalJson(value)) upsertMemo({ [name]: value });
}

function detailOf({ pause, lifecycle, totals }: Execution): ListedDetail | "" {
  if (pause.paused && lifecycle.ending === undefined) return "paused";
  return totals.compensation?.failed_count && patched("perdure-listed-compensation") ? "compensation_failed" : "";
}

/**
 * Writes what `list` shows of a root beside its status. Each value is compared with what the workflow has already, from
 * its start or from the history before, so a run that has none of these issues no command.
 */
export class ListingPublisher {
  /** Writing an attribute that the namespace lacks would wedge the run. A marker keeps this the same on replay. */
  private lacksAttribute?: boolean;

  publish(root: Execution): void {
    keepInMemo(internalWire.detailMemo, detailOf(root), "");
    const { tags } = root.metadata;
    if (tags === undefined) return;
    keepInMemo(internalWire.tagsMemo, tags, {});
    this.index(tags);
  }

  private index(tags: Tags): void {
    const { typedSearchAttributes, unsafe } = workflowInfo();
    const value = indexEntries(tags);
    const indexed = typedSearchAttributes.get(TAGS_KEY) ?? [];
    if (value.every((entry) => indexed.includes(entry))) return;
    this.lacksAttribute ??= (unsafe.isReplaying || !givenEnvironment()?.tagsAttribute) && patched(TAGS_NOT_INDEXED);
    if (!this.lacksAttribute) upsertSearchAttributes([{ key: TAGS_KEY, value }]);
  }
}
