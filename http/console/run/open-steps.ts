// Only a worker can give a run's steps, and its query waits behind the tasks of every shard that the worker runs. But the
// server knows a run's open children at once, and a child's id has its step's path.
import type { DescribedRun } from "../../../client/describe-run.js";
import { count } from "../../../contracts/format.js";
import { parseShard } from "../../../contracts/paths.js";
import { type Content, html } from "../html.js";

/** Returns the path of the step that a child of this root works for. */
export function stepOfChild(rootId: string, childId: string): string {
  const name = childId.slice(rootId.length + 1);
  return parseShard(name)?.step ?? name;
}

function itemsText(childIds: string[]): string | undefined {
  const indexes = childIds.map(parseShard).flatMap((shard) => (shard ? [shard.first, shard.last] : []));
  if (indexes.length === 0) return undefined;
  return `at items ${count(Math.min(...indexes))} to ${count(Math.max(...indexes))}`;
}

/** Shows the steps that have an open child, on a page that has no record of any step yet. */
export function openSteps({ workflowId: rootId, raw }: DescribedRun): Content {
  // A segment or a compensation has no step of its own, and an id that was too long has lost its path.
  const ids = (raw.pendingChildren ?? []).flatMap(({ workflowId: id, workflowTypeName: type }) =>
    id && !/:(segment|undo)$/.test(type ?? "") && !/~[\da-f]{16}$/.test(id) ? id : [],
  );
  const paths = [...new Set(ids.map((id) => stepOfChild(rootId, id)))].sort();
  const rows = paths.map(
    (path) => html`<li class="depth-0"><div class="row">
      <span class="name"><span class="mark busy" role="img" aria-label="running"></span><b>${path}</b></span>
      <span class="summary">${itemsText(ids.filter((id) => stepOfChild(rootId, id) === path))}</span>
    </div></li>`,
  );
  return rows.length > 0 && html`<ol class="steps card">${rows}</ol>`;
}
