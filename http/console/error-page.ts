import type { HttpFailure } from "../errors.js";
import { html } from "./html.js";
import type { Page } from "./layout.js";
import { sentence } from "./parts.js";

const headings: Record<string, string> = {
  unauthenticated: "You are not signed in",
  forbidden: "You may not do this",
  not_found: "There is no such page",
  unknown_run: "There is no such run",
  link_invalid: "This link does not work",
  link_expired: "This link is too old",
  gate_closed: "There is nothing left to decide",
  no_worker: "No worker answers",
  server_unreachable: "Temporal cannot be reached",
};

export function errorPage({ status, error: { code, message } }: HttpFailure): Page {
  const title = headings[code] ?? "That did not work";
  const body = html`<div class="blank" role="alert">
    <h1>${title}</h1><p class="text">${sentence(message)}</p><p class="hint"><code>${code}</code></p>
  </div>`;
  return { title, status, body, narrow: true };
}
