import { LISTED_STATUSES, type ListOptions, type RunSummary } from "../../client/list.js";
import { RunError } from "../../contracts/errors.js";
import { dollars, elapsed } from "../../contracts/format.js";
import type { Tags } from "../../contracts/tags.js";
import type { Identity } from "../identity.js";
import { tagFilterFor } from "../scope.js";
import type { ConsoleContext } from "./context.js";
import type { Form } from "./form.js";
import { type Content, type Html, html } from "./html.js";
import type { Page } from "./layout.js";
import { blank, relativeTime, statusBadge, statusName, tagLinks } from "./parts.js";
import type { Urls } from "./urls.js";

const PAGE_RUNS = 25;

function tagsOf(tag = ""): Tags {
  if (tag === "") return {};
  const [name, value] = tag.split(/=(.*)/s, 2);
  if (name && value !== undefined) return { [name]: value };
  throw new RunError("input_invalid", `a tag is written name=value, which ${JSON.stringify(tag)} is not`);
}

function filterForm(urls: Urls, { workflow, status, tag }: Form, known: string[]): Html {
  const statuses = LISTED_STATUSES.map(
    (each) => html`<option value="${each}" ${each === status && "selected"}>${statusName(each)}</option>`,
  );
  return html`<form class="filters" action="${urls.runs()}" role="search">
    <label class="field"><span>Workflow</span><input name="workflow" list="workflows" placeholder="Any" value="${workflow}"></label>
    <datalist id="workflows">${[...new Set(known)].sort().map((id) => html`<option value="${id}"></option>`)}</datalist>
    <label class="field"><span>Status</span><select name="status"><option value="">Any</option>${statuses}</select></label>
    <label class="field"><span>Tag</span><input name="tag" placeholder="name=value" pattern="[^=]+=.*" title="name=value" value="${tag}"></label>
    <button>Filter</button>
    ${(workflow || status || tag) && html`<a href="${urls.runs()}">Clear</a>`}
  </form>`;
}

function runRow(urls: Urls, run: RunSummary, cost?: number): Html {
  const { run_id: id, workflow_id: workflow } = run;
  return html`<tr>
    <th scope="row"><a href="${urls.run(id)}">${id}</a>${tagLinks(urls, run.tags)}</th>
    <td><a class="plain" href="${urls.runs({ workflow })}">${workflow}</a></td>
    <td>${statusBadge(run.status, run.status_detail)}</td>
    <td class="number">${cost === undefined ? html`<span title="It could not be read">?</span>` : cost > 0 && dollars(cost)}</td>
    <td class="number took">${elapsed(run)}</td>
    <td class="number">${relativeTime(run.started_at)}</td>
  </tr>`;
}

function runTable(rows: Html[]): Content {
  const numbers = ["Cost", "Duration", "Started"].map((name) => html`<th scope="col" class="number">${name}</th>`);
  return html`<div class="card"><table class="runs">
    <thead><tr><th scope="col">Run</th><th scope="col">Workflow</th><th scope="col">Status</th>${numbers}</tr></thead>
    <tbody>${rows}</tbody>
  </table></div>`;
}

/** Lists the runs that this person may see. */
export async function runsPage(site: ConsoleContext, identity: Identity, query: Form): Promise<Page> {
  const { client, reader, urls } = site;
  const [workflow, status, tag, from] = ["workflow", "status", "tag", "cursor"].map((name) => query[name] || undefined);
  const tags = tagFilterFor(identity, tagsOf(tag));
  const { runs, cursor } = await client.list({ workflow, status, tags, cursor: from, limit: PAGE_RUNS } as ListOptions);
  const rows = await Promise.all(runs.map(async (run) => runRow(urls, run, await reader.costOf(run))));

  const none =
    (workflow ?? status ?? tag ?? from) === undefined
      ? blank("There are no runs yet", html`Start one with <code>perdure start</code>, or from your application.`)
      : blank("No run matches", "A workflow's id and a tag must match exactly.");
  const body = html`<h1>Runs</h1>
    ${filterForm(urls, query, [...site.workflows, ...runs.map((run) => run.workflow_id)])}
    ${rows.length === 0 ? none : runTable(rows)}
    ${cursor && html`<p class="pager"><a class="button" href="${urls.runs({ workflow, status, tag, cursor })}">Older runs</a></p>`}`;
  return { title: "Runs", section: "runs", body };
}
