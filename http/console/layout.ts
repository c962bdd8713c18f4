import { createHash } from "node:crypto";
import { raw } from "hono/html";
import type { Identity } from "../identity.js";
import { type Content, html } from "./html.js";
import { SCRIPT } from "./script.js";
import { STYLE } from "./style.js";
import type { Urls } from "./urls.js";

export interface Page {
  title: string;
  body: Content;
  status?: number;
  /** The entry of the navigation that leads here. */
  section?: "inbox" | "runs";
  /** A page that is read from top to bottom has a narrow column. */
  narrow?: boolean;
}

const hashOf = (source: string): string => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;

// The style and the script are in the page, so that no bundler has a file to find, and a link's page needs no other route.
const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": [
    "default-src 'none'",
    `style-src ${hashOf(STYLE)}`,
    `script-src ${hashOf(SCRIPT)}`,
    "connect-src 'self'",
    "img-src data:",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "cache-control": "no-store",
  // With `no-referrer`, a form's request would have no origin to check.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "x-robots-tag": "noindex",
};

const LOGO =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" aria-hidden="true">' +
  '<rect width="24" height="24" rx="6" fill="#3d5afe"/>' +
  '<path d="M6 7.5h6M9 12h7M13 16.5h5" stroke="#fff" stroke-width="2.4" stroke-linecap="round"/></svg>';

function navigation(urls: Urls, { section }: Page, { who }: Identity): Content {
  const entry = (name: Page["section"], label: string, url: string): Content =>
    html`<a href="${url}" ${name === section && html`aria-current="page"`}>${label}</a>`;
  return html`<nav aria-label="Console">${entry("inbox", "Inbox", urls.inbox())}${entry("runs", "Runs", urls.runs())}</nav>
    <span class="who">${who}</span>`;
}

/** Returns a whole page. One that is shown to no identity, as a link's is, has no navigation. */
export function pageResponse(urls: Urls, page: Page, identity?: Identity): Response {
  const document = html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${page.title} · Perdure</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(LOGO)}">
<style>${raw(STYLE)}</style>
</head>
<body>
<a class="skip" href="#main">Skip to the content</a>
<header class="top"><span class="brand">${raw(LOGO)}Perdure</span>${identity && navigation(urls, page, identity)}</header>
<main id="main" class="${page.narrow && "narrow"}">${page.body}</main>
<script type="module">${raw(SCRIPT)}</script>
</body>
</html>`;
  return new Response(String(document), { status: page.status ?? 200, headers: HEADERS });
}
