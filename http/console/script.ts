/** What runs in the browser. It is text, since a bundler would rewrite a function, and might lose a file. */
export const SCRIPT = `
// A notice is for one load of the page.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

// A second press would be refused, and that answer would take the place of the first one's.
const sent = new Set();
addEventListener("pageshow", () => sent.clear());
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sent.has(event.target)) event.preventDefault();
  sent.add(event.target);
});

// A dialog dims the page, so it closes when the keyboard leaves it.
addEventListener("focusin", ({ target }) => {
  const dialog = document.querySelector(":popover-open");
  if (dialog && !dialog.contains(target) && target.popoverTargetElement !== dialog) dialog.hidePopover();
});

async function fetchGates(url) {
  const text = await fetch(url, { headers: { accept: "text/html" } }).then((reply) => reply.text(), () => "");
  return new DOMParser().parseFromString(text, "text/html").getElementById("gates");
}

// The inbox goes on looking while its last page was short.
async function continueInbox() {
  for (let link; (link = document.querySelector("[data-continue]")); ) {
    link.removeAttribute("data-continue");
    link.textContent = "Looking for more…";
    const more = await fetchGates(link.href);
    if (more) link.parentElement.replaceWith(...more.children);
    else link.textContent = "Older gates";
  }
}

// Only an empty inbox is refreshed, so that no button moves while a person is about to press it.
async function refreshEmptyInbox() {
  const empty = document.querySelector("[data-empty]");
  const gates = empty && !document.hidden && (await fetchGates(location.href));
  if (!gates || gates.querySelector("[data-empty]") || !empty.isConnected) return;
  empty.replaceWith(...gates.children);
  continueInbox();
}

// Changes only what differs, so that focus, selection, dialogs and typed text stay as they are.
function morph(parent, wanted) {
  const byId = new Map([...parent.children].filter(({ id }) => id).map((child) => [child.id, child]));
  const ids = new Set([...wanted.children].map(({ id }) => id));
  for (const [id, child] of byId) if (!ids.has(id)) child.remove();
  let at = parent.firstChild;
  for (const next of [...wanted.childNodes]) {
    const node = next.id ? byId.get(next.id) : !at?.id && at;
    if (node?.nodeName !== next.nodeName) {
      parent.insertBefore(next, at);
      continue;
    }
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
    if (node.isEqualNode(next)) continue;
    if (!(node instanceof Element)) {
      node.data = next.data;
      continue;
    }
    for (const { name } of [...node.attributes]) if (name !== "open" && !next.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    morph(node, next);
  }
  while (at?.nextSibling) at.nextSibling.remove();
  at?.remove();
}

function keepLive(run) {
  const offline = document.getElementById("offline");
  let [source, retry, final] = [undefined, undefined, "final" in run.dataset];
  let reveal = false;

  function showOpened() {
    run.querySelector(".row[aria-expanded=true]")?.scrollIntoView({ block: "nearest" });
  }

  // A browser has few connections to one host, so a page that nobody sees gives up its own.
  function connect() {
    source?.close();
    clearTimeout(retry);
    if (final || document.hidden) return;
    let lines = [];
    source = new EventSource(run.dataset.live + location.search);
    source.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      lines = message.patch.flatMap((part) => (Array.isArray(part) ? lines.slice(...part) : part));
      const template = document.createElement("template");
      template.innerHTML = lines.join("\\n");
      morph(run, template.content);
      if (reveal) showOpened();
      [reveal, final, offline.hidden] = [false, message.final, true];
      if (final) source.close();
    };
    source.onerror = () => {
      source.close();
      offline.hidden = false;
      retry = setTimeout(connect, 2000);
    };
  }

  function showView(url) {
    if (url) history.pushState(null, "", url);
    [reveal, final] = [true, false];
    connect();
  }

  run.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-view]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    showView(link.href);
  });
  run.addEventListener("submit", (event) => {
    if (!event.target.matches("[data-view]")) return;
    event.preventDefault();
    showView("?" + new URLSearchParams(new FormData(event.target)));
  });
  addEventListener("popstate", () => showView());
  document.addEventListener("visibilitychange", connect);
  showOpened();
  connect();
}

const run = document.getElementById("run");
if (run) keepLive(run);
else {
  continueInbox();
  setInterval(refreshEmptyInbox, 10000);
  addEventListener("focus", refreshEmptyInbox);
}
`;
