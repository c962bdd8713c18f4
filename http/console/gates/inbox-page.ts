import { type PendingList, pending, type UnreadRun } from "../../../client/pending/pending.js";
import { plural } from "../../../contracts/format.js";
import { mayDecide } from "../../decide.js";
import type { Identity } from "../../identity.js";
import { tagFilterFor } from "../../scope.js";
import type { ConsoleContext } from "../context.js";
import type { Form } from "../form.js";
import { type Content, html } from "../html.js";
import type { Page } from "../layout.js";
import { blank, notice, outcomeNotice } from "../parts.js";
import type { Urls } from "../urls.js";
import { gateCard } from "./gate-card.js";

const PAGE_GATES = 20;

/** Each run must be asked for its gates, and few of those may be this person's. The page's script goes on after this. */
const SEARCH_MS = 400;

const LISTED_RUNS = 3;

const whyUnread: Record<UnreadRun["reason"], string> = {
  no_worker: "no worker answers for",
  task_failing: "the worker cannot run the code of",
  too_many_gates: "only the oldest 1,000 are listed of",
};

function unreadNotices(urls: Urls, unread: UnreadRun[]): Content {
  return Object.entries(whyUnread).map(([reason, why]) => {
    const runs = unread.filter((each) => each.reason === reason).map(({ run }) => run.id);
    const links = runs
      .slice(0, LISTED_RUNS)
      .map((id, index) => html`${index > 0 && ", "}<a href="${urls.run(id)}">${id}</a>`);
    const others = runs.length > LISTED_RUNS && ` and ${plural(runs.length - LISTED_RUNS, "other run")}`;
    return runs.length > 0 && notice("warn", html`Some gates may be missing, since ${why} ${links}${others}.`);
  });
}

function ending(urls: Urls, { gates, unread, cursor }: PendingList, isFirst: boolean): Content {
  if (cursor !== undefined) {
    const isShort = gates.length < PAGE_GATES && unread.length === 0;
    const link = html`<a class="button" href="${urls.inbox({ cursor })}" ${isShort && "data-continue"}>Older gates</a>`;
    return html`<p class="pager">${link}</p>`;
  }
  if (gates.length + unread.length > 0) return undefined;
  if (!isFirst) return blank("Nothing else waits for you", "No older run needs your decision.");
  return html`<div data-empty>${blank("Nothing waits for you", "A gate appears here when a run needs your decision.")}</div>`;
}

async function gateList({ context, urls }: ConsoleContext, identity: Identity, cursor?: string): Promise<Content> {
  if (!identity.can.includes("approve"))
    return blank(
      "You decide no gates",
      html`That needs the permission <code>approve</code>. You may read the <a href="${urls.runs()}">runs</a>.`,
    );
  const page = await context.call(() =>
    pending(
      context,
      { tags: tagFilterFor(identity), limit: PAGE_GATES, cursor },
      { accepts: (gate) => mayDecide(identity, gate), deadline: Date.now() + SEARCH_MS },
    ),
  );
  const cards = page.gates.map((gate) => {
    const { run, step } = gate;
    const gateUrl = urls.below(run.id, "gate", { step });
    return gateCard(gate, { identity, gateUrl, action: gateUrl, runUrl: urls.run(run.id) });
  });
  return [unreadNotices(urls, page.unread), cards, ending(urls, page, cursor === undefined)];
}

/** Lists the gates that this person may decide. */
export async function inboxPage(site: ConsoleContext, identity: Identity, query: Form): Promise<Page> {
  const list = await gateList(site, identity, query.cursor || undefined);
  const body = html`<h1>Inbox</h1>${outcomeNotice(query.done)}<div id="gates" class="stack">${list}</div>`;
  return { title: "Inbox", section: "inbox", narrow: true, body };
}
