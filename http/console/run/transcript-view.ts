import type { Transcript, TranscriptMessage } from "../../../client/transcripts/transcript.js";
import { count, dollars, facts, plural } from "../../../contracts/format.js";
import { type Content, type Html, html } from "../html.js";
import { outputView, shortened } from "../value-view.js";

type Part = Exclude<TranscriptMessage["content"], string>[number];

const MOST = { messages: 100, characters: 20_000 };

const prose = (text: string): Html => html`<p class="text">${shortened(text, MOST.characters)}</p>`;

const folded = (summary: string, text: string): Html =>
  html`<details><summary>${summary}</summary>${prose(text)}</details>`;

function partView(part: Part): Content {
  switch (part.type) {
    case "text":
      return prose(part.text);
    case "reasoning":
      return folded("Reasoning", part.text);
    case "tool-call":
      return html`<div class="call"><p>Calls <code>${part.toolName}</code></p>${outputView(part.input)}</div>`;
    case "tool-result": {
      const { output, toolName } = part;
      const verb = output.type.startsWith("error") || output.type === "execution-denied" ? "failed" : "gave";
      const shown = outputView("value" in output ? output.value : output);
      return html`<div class="call"><p><code>${toolName}</code> ${verb}</p>${shown}</div>`;
    }
    default:
      return html`<p class="hint">${facts(part.type, "mediaType" in part && part.mediaType)}</p>`;
  }
}

function messageView({ role, content, adapter, usage, cost_usd: cost, unfinished }: TranscriptMessage): Html {
  const tokens = usage && `${count(usage.input_tokens)} tokens in, ${count(usage.output_tokens)} out`;
  const about = facts(adapter, tokens, !!cost && dollars(cost), unfinished && "unfinished");
  const parts = typeof content === "string" ? prose(content) : (content as Part[]).map(partView);
  return html`<li class="${role}"><b>${role}</b><div>${parts}${about && html`<p class="hint">${about}</p>`}</div></li>`;
}

/** A reply is in the transcript once its call has ended, which may be before its draft is known to be over. */
function hasEnded(draft: string, last?: TranscriptMessage): boolean {
  if (last?.role !== "assistant") return false;
  const { content } = last;
  const text =
    typeof content === "string" ? content : content.map((part) => (part.type === "text" ? part.text : "")).join("");
  return text.trim().startsWith(draft);
}

/** Shows a conversation's latest messages, and the `draft` of the reply that is under way. `url` has all of it. */
export function transcriptView({ system, messages, source }: Transcript, url: string, draft = ""): Html {
  const earlier = messages.length - MOST.messages;
  const said = draft.trim();
  const isDrafting = said !== "" && !hasEnded(said, messages.at(-1));
  return html`<section class="shown"><h3>Transcript <a href="${url}">JSON</a></h3>
    ${source && html`<p class="hint">This is from the step that did run. This one has its output from the ${source}.</p>`}
    ${earlier > 0 && html`<p class="hint">The JSON has ${plural(earlier, "earlier message")}.</p>`}
    ${messages.length === 0 && !isDrafting && html`<p class="hint">No model has been called yet.</p>`}
    <ol class="transcript">
      ${system && html`<li class="system"><b>system</b><div>${system.length > 300 ? folded("System prompt", system) : prose(system)}</div></li>`}
      ${messages.slice(-MOST.messages).map(messageView)}
      ${isDrafting && html`<li class="assistant draft" aria-busy="true"><b>assistant</b><div><p class="text">${said}</p></div></li>`}
    </ol>
  </section>`;
}
