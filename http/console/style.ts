const depths = Array.from({ length: 9 }, (_, depth) => `.depth-${depth} { --depth: ${depth}; }`).join("\n");

/** The console's one style sheet. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --sunk: #f3f4f7; --line: #e2e4ea; --edge: #b9bdc9; --text: #1a1d26; --soft: #5b6172;
  --accent: #3349d8; --good: #14733f; --bad: #bd2a2a; --warn: #8f5600;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111318; --card: #191c23; --sunk: #21252e; --line: #2b303b; --edge: #4d5465; --text: #e7e9ee; --soft: #9ba2b2;
    --accent: #93a4ff; --good: #58c98b; --bad: #ff8a85; --warn: #e8b457;
  }
}
.good { --tone: var(--good); }
.bad { --tone: var(--bad); }
.warn { --tone: var(--warn); }
.busy { --tone: var(--accent); }
.quiet { --tone: var(--soft); }

* { box-sizing: border-box; margin: 0; min-width: 0; }
[hidden] { display: none !important; }
body {
  background: var(--page); color: var(--text); overflow-wrap: anywhere;
  font: 15px/1.5 -apple-system, BlinkMacSystemFont, "Segoe UI", Inter, Roboto, "Liberation Sans", sans-serif;
}
h1 { font-size: 1.45rem; line-height: 1.25; letter-spacing: -0.01em; }
h2 { font-size: 1rem; }
h3, dt, .field > span, thead th { font-size: 0.8rem; font-weight: 600; color: var(--soft); }
b, h1, h2 { font-weight: 600; }
small { font-size: 0.8rem; font-weight: 400; color: var(--soft); }
a { color: var(--accent); text-decoration: none; }
a:hover, a.text, .notice a, .blank a { text-decoration: underline; }
a.plain { color: inherit; }
ol, ul { list-style: none; padding: 0; }
code, textarea.json { font: 0.87em/1.5 var(--mono); }
pre { max-height: 26rem; overflow: auto; padding: 0.6rem 0.75rem; border-radius: 6px; background: var(--sunk); white-space: pre-wrap; }
blockquote { margin: 0.25rem 0; padding-left: 0.75rem; border-left: 3px solid var(--line); font: 0.85rem/1.5 var(--mono); }
summary { cursor: pointer; color: var(--soft); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }

.skip { position: absolute; top: -4rem; left: 0.5rem; padding: 0.5rem; background: var(--card); }
.skip:focus { top: 0.4rem; }
.top { display: flex; align-items: center; gap: 1.5rem; height: 3.25rem; padding: 0 1.25rem; background: var(--card); border-bottom: 1px solid var(--line); white-space: nowrap; }
.brand { display: flex; flex: none; align-items: center; gap: 0.5rem; font-weight: 600; }
.brand svg { width: 1.35rem; }
nav { display: flex; flex: none; gap: 0.25rem; }
nav a { padding: 0.4rem 0.75rem; border-radius: 6px; color: var(--soft); }
nav a[aria-current] { background: var(--sunk); color: var(--text); font-weight: 600; }
.who { margin-left: auto; overflow: hidden; text-overflow: ellipsis; font-size: 0.87rem; color: var(--soft); }
main, #run, .stack { display: flex; flex-direction: column; gap: 1rem; }
main { max-width: 76rem; margin: 0 auto; padding: 1.75rem 1.25rem 4rem; }
main.narrow { max-width: 46rem; }
#run { gap: 1.5rem; }
#run > section > h2 { margin-bottom: 0.5rem; }
#run > section > .hint:not(.card) { margin-top: 0.5rem; }
.stack:empty, .gate ~ .blank { display: none; }

.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.padded { padding: 0.85rem 1rem; }
.text { white-space: pre-wrap; unicode-bidi: plaintext; }
.hint { font-size: 0.85rem; color: var(--soft); }
.fault { color: var(--bad); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; color: var(--soft); }
.meta { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.1rem 0.85rem; font-size: 0.85rem; color: var(--soft); }
.badge, .notice { background: color-mix(in srgb, var(--tone) 11%, var(--card)); }
.badge { display: inline-block; flex: none; padding: 0.1rem 0.55rem; border-radius: 1rem; font-size: 0.8rem; font-weight: 600; color: var(--tone); white-space: nowrap; }
.tag { display: inline-block; padding: 0 0.4rem; border: 1px solid var(--line); border-radius: 4px; font-size: 0.78rem; font-weight: 400; color: var(--soft); }
.notice { padding: 0.7rem 0.9rem; border: 1px solid color-mix(in srgb, var(--tone) 30%, transparent); border-radius: 8px; }
.notice > code:first-child { color: var(--tone); font-weight: 600; }
.blank { display: grid; gap: 0.5rem; padding: 4rem 1.5rem; border: 1px dashed var(--edge); border-radius: 10px; text-align: center; }
.blank p { color: var(--soft); }
.pager { text-align: center; }

button, .button, input, select, textarea { min-height: 2.25rem; border: 1px solid var(--edge); border-radius: 7px; background: var(--card); color: inherit; font: inherit; }
input, select, textarea { width: 100%; padding: 0.35rem 0.6rem; }
textarea { resize: vertical; field-sizing: content; max-height: 26rem; }
::placeholder { color: var(--soft); opacity: 0.85; }
button, .button { display: inline-flex; flex: none; align-items: center; justify-content: center; padding: 0 0.95rem; font-size: 0.92rem; font-weight: 600; cursor: pointer; }
button:hover, .button:hover { background: var(--sunk); text-decoration: none; }
button.primary { background: #3349d8; border-color: #3349d8; color: #fff; }
button.primary:hover { background: #2a3dbb; }
button.danger { color: var(--bad); }
.field { display: grid; gap: 0.2rem; align-content: start; }
.check { display: flex; align-items: center; gap: 0.5rem; }
.check input { width: auto; min-height: 0; }
.actions { display: flex; flex-wrap: wrap; align-items: center; gap: 0.5rem; font-size: 0.9rem; }
.links { display: flex; gap: 1rem; margin-right: 0.5rem; }
.dialog { width: min(28rem, 100% - 2rem); margin: 18vh auto auto; padding: 1.25rem; color: inherit; font-size: 15px; box-shadow: 0 12px 40px #0004; }
.dialog > * + * { margin-top: 0.75rem; }
.dialog .actions { justify-content: end; margin-top: 1.25rem; }
.dialog::backdrop { background: #0006; }

.shown { display: grid; gap: 0.35rem; }
.shown h3 a { margin-left: 0.5rem; font-weight: 400; }
dl.members { display: grid; grid-template-columns: fit-content(35%) 1fr; align-items: baseline; gap: 0.2rem 1rem; }
dl.members dt { font-size: 0.87rem; font-weight: 400; }
ul.members > li + li { margin-top: 0.35rem; padding-top: 0.35rem; border-top: 1px solid var(--line); }

.gate, .gate form { display: grid; gap: 0.9rem; }
.gate { padding: 1.1rem 1.25rem 1.25rem; }
.gate h2 { margin-top: 0.3rem; font-size: 1.15rem; line-height: 1.35; }
.gate h2.long { font-size: 1rem; font-weight: 400; line-height: 1.5; }
.gate .shown { padding: 0.65rem 0.85rem; border-radius: 8px; background: var(--sunk); }
.gate .shown pre { padding: 0; }
.due { color: var(--warn); }
.quorum { display: flex; align-items: center; gap: 0.75rem; font-size: 0.9rem; }
progress { flex: none; width: 6rem; height: 0.4rem; appearance: none; border: 0; border-radius: 1rem; overflow: hidden; background: var(--line); }
progress::-webkit-progress-bar { background: var(--line); }
progress::-webkit-progress-value { background: var(--good); }
progress::-moz-progress-bar { background: var(--good); }
.fields { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 0.5rem 1rem; }
.fields .field { grid-column: 1 / -1; grid-template-columns: subgrid; column-gap: 1rem; }
.fields .field > span { padding-top: 0.5rem; }
.decide { display: flex; gap: 0.5rem; padding-top: 0.9rem; border-top: 1px solid var(--line); }

.filters { display: flex; flex-wrap: wrap; align-items: end; gap: 0.6rem; }
.filters .field { flex: 0 1 13rem; }
.filters select { height: 2.25rem; }
.filters > a { padding: 0.4rem; }
.runs { width: 100%; border-collapse: collapse; font-size: 0.92rem; }
.runs :is(th, td) { padding: 0.6rem 1rem; vertical-align: baseline; }
.runs :is(th, td):not(.number) { text-align: left; }
.runs :is(td, thead th) { overflow-wrap: normal; }
.runs tbody tr { border-top: 1px solid var(--line); }
.runs tbody th { font-weight: 600; }
.runs tbody th a { margin-right: 0.5rem; }

.heading { display: flex; flex-wrap: wrap; align-items: start; justify-content: space-between; gap: 0.75rem 2rem; }
.title { display: flex; flex-wrap: wrap; align-items: center; gap: 0.25rem 0.75rem; margin-bottom: 0.35rem; }
.entries > li { display: flex; align-items: center; justify-content: space-between; gap: 1rem; padding: 0.65rem 1rem; }
.entries > li + li { border-top: 1px solid var(--line); }

${depths}
.steps { padding: 0.4rem 0; font-size: 0.92rem; }
.steps li { --indent: calc(1rem + var(--depth) * 1.3rem); }
.row { display: grid; grid-template-columns: minmax(0, 5fr) minmax(0, 6fr) 4.2rem 5.4rem minmax(0, 3.5fr); align-items: center; gap: 0 0.75rem; padding: 0.38rem 1rem 0.38rem 0; color: inherit; outline-offset: -2px; scroll-margin: 4rem 0 40vh; }
a.row:hover, .row[aria-expanded=true] { background: var(--sunk); text-decoration: none; }
.name { display: flex; align-items: center; gap: 0.5rem; padding-left: var(--indent); }
.name small { flex: none; }
.name b, .summary { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.summary, .row .number { font-size: 0.85rem; color: var(--soft); }
.mark { flex: none; width: 1rem; height: 1rem; border-radius: 50%; background: var(--tone); color: var(--card); font-size: 0.65rem; font-weight: 700; line-height: 1rem; text-align: center; }
.mark.busy { background: none; border: 2px solid var(--tone); border-right-color: var(--line); }
.bar { width: 100%; height: 0.45rem; border-radius: 2px; background: color-mix(in srgb, var(--soft) 10%, transparent); fill: var(--tone); fill-opacity: 0.75; }
.more { display: flex; flex-wrap: wrap; align-items: center; gap: 0.25rem 1rem; padding: 0.25rem 1rem 0.45rem var(--indent); font-size: 0.85rem; color: var(--soft); }
.more [aria-current] { color: var(--text); font-weight: 600; }
.more input { width: 7.5rem; min-height: 0; padding: 0.1rem 0.5rem; }
.more p { flex-basis: 100%; }
.details { display: grid; gap: 1rem; margin-bottom: 0.35rem; padding: 0.85rem 1rem 1rem calc(var(--indent) + 1.5rem); border-bottom: 1px solid var(--line); }
.details > .actions:not(:has(*)) { display: none; }
.details > .actions { column-gap: 1rem; }
.steps > li:last-child > .details:last-child { margin: 0; border: 0; }
.facts { display: flex; flex-wrap: wrap; gap: 0.5rem 1.75rem; }
.facts dt::first-letter, .transcript b::first-letter { text-transform: uppercase; }
.transcript { max-width: 54rem; }
.transcript > li { display: grid; grid-template-columns: 5rem 1fr; align-items: baseline; gap: 0 0.75rem; padding: 0.55rem 0; border-top: 1px solid var(--line); }
.transcript > li > b { font-size: 0.8rem; color: var(--soft); }
.transcript > .assistant > b { color: var(--accent); }
.transcript > li > div { display: grid; gap: 0.4rem; }
.call { padding: 0.45rem 0.7rem; border-radius: 6px; background: var(--sunk); }
.draft .text::after { content: ""; display: inline-block; width: 0.45em; height: 1em; margin-left: 0.15em; vertical-align: -0.15em; background: var(--accent); }
@media (prefers-reduced-motion: no-preference) {
  .mark.busy { animation: turn 1.2s linear infinite; }
  @keyframes turn { to { rotate: 1turn; } }
}

@media (max-width: 46rem) {
  body { font-size: 16px; }
  .top { gap: 0.75rem; padding: 0 0.75rem; }
  main { padding: 1.25rem 0.75rem 3rem; }
  button, .button, input, select, textarea, .filters select { min-height: 2.75rem; }
  .gate { padding: 1rem; }
  textarea { padding-block: 0.55rem; }
  .fields { grid-template-columns: 1fr; }
  .fields .field > span { padding: 0; }
  dl.members > dd:has(> :is(dl, ul, pre)) { grid-column: 1 / -1; padding-left: 0.6rem; border-left: 2px solid var(--line); }
  .links { flex-basis: 100%; }
  .decide { flex-wrap: wrap; }
  .decide button { flex: 1; }
  .filters .field { flex: 1 1 9rem; }
  .runs thead, .runs td:empty, .runs .took, .summary:empty { display: none; }
  .runs tbody tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.25rem 0.75rem; padding: 0.7rem 0.9rem; }
  .runs tbody tr:first-child { border: 0; }
  .runs :is(th, td) { padding: 0; }
  .runs tbody th { flex-basis: 100%; }
  .steps li { --indent: calc(0.75rem + var(--depth) * 0.7rem); }
  .row { grid-template-columns: minmax(0, 1fr) auto auto 3rem; gap: 0 0.5rem; padding: 0.55rem 0.75rem 0.55rem 0; }
  .summary { grid-area: 2 / 1 / 3 / -1; padding-left: calc(var(--indent) + 1.5rem); }
  .details { padding-left: 0.75rem; }
  .transcript > li { grid-template-columns: 1fr; }
}
`;
