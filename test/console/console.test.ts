// @module-tag temporal
// @module-tag chromium
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { approvalLink, createHandler, type Identity } from "perdure/http";
import { scriptedModel } from "perdure/testing";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { contextOf } from "../../dist/client/create-client.js";
import { gatesOf } from "../client/harness.js";
import { authenticate, eventsOf, signedIn } from "../http/harness.js";
import { useOperations } from "../operations/serve.js";
import { until } from "../support/until.js";
import { looksRight, PHONE, press, useBrowser } from "./browser.js";

const { client, serve, file, home } = useOperations("console");
const secret = "only the tests know this";
const webUiUrl = "http://temporal.test";
const handler = createHandler({ client, authenticate, basePath: "/perdure", linkSecret: secret, webUiUrl });
const { open, origin } = useBrowser(handler);

const model = await scriptedModel([]);
Object.assign(process.env, model.env);
let stopWorker: () => Promise<void>;
beforeAll(async () => {
  stopWorker = await serve({ paths: [join(import.meta.dirname, "workflows.ts")] });
});
afterAll(() => model.close());

/** Each test is a tenant of its own, so that it sees only its runs. */
function tenant(name: string) {
  const tags = { tenant: name };
  const ann: Identity = { who: "ann@example.com", roles: ["finance"], can: ["read", "approve", "operate"], tags };
  async function start(workflow: string, id: string, input?: unknown, gates = 0) {
    await client.start(workflow, input, { id, tags });
    if (gates > 0) await gatesOf(client, id, gates);
    // The inbox finds runs in Temporal's index, which is a moment behind.
    const status = gates > 0 ? "approval_required" : undefined;
    await until(async () => (await client.list({ tags, status })).runs.some(({ run_id }) => run_id === id));
    return id;
  }
  return { ann, start };
}

const send = (identity: unknown, path: string, init: RequestInit = {}) =>
  handler(
    new Request(`http://app.test/perdure${path}`, { ...init, headers: { ...signedIn(identity), ...init.headers } }),
  );
const service = contextOf(client)!.temporal.workflowService;
function spyOnQueries() {
  const spy = vi.spyOn(service, "queryWorkflow");
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** No query is answered until the function that this returns is called. */
function holdQueries() {
  let answer = () => {};
  const free = new Promise<void>((resolve) => (answer = resolve));
  const query = service.queryWorkflow.bind(service);
  spyOnQueries().mockImplementation((request: any) => free.then(() => query(request)));
  return answer;
}

async function untilAwaitsApproval(events: ReturnType<typeof eventsOf>) {
  while (!(await events.next()).value.patch.join().includes("awaits approval"));
}

const resultOf = async (runId: string): Promise<any> => (await client.result(runId)).outputs.result;
const see = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
const row = (page: Page, name: string) => page.locator(".row", { has: page.getByText(name, { exact: true }) });
const rowNames = (page: Page) => page.locator(".row .name b").allTextContents();

describe("the inbox", () => {
  test("it shows a person's gates, and edits and approves a value on a phone", async () => {
    const { ann, start } = tenant("acme");
    const page = await open(ann, "/perdure");
    await see(page, "Nothing waits for you");
    await looksRight(page, "inbox-empty");

    await start("payout", "payout-march", undefined, 1);
    await page.evaluate("dispatchEvent(new Event('focus'))");
    await see(page, "Pay the March invoice");
    await client.approve("payout-march", { approved: true, who: "bo@example.com", role: "finance" });
    await start("refund", "refund-1042", { order: "A-1042", dollars: 120 }, 1);
    await page.reload();
    await see(page, "1 of 2 approved: bo@example.com");
    await looksRight(page, "inbox");
    expect(await (await send({ ...ann, roles: [] }, "")).text()).toContain("Nothing waits for you");

    await page.setViewportSize(PHONE);
    const card = page.locator("article", { hasText: "A-1042" });
    await card.getByLabel("dollars").fill("900");
    await card.getByLabel("Note").fill("as agreed ✓");
    await card.getByLabel("Note").press("Enter");
    await press(card, "Approve");
    await see(page, /Your decision was not taken.*dollars.*500/);
    await looksRight(page, "gate-refused");
    expect(await card.getByLabel("dollars").inputValue()).toBe("900");

    await card.getByLabel("dollars").fill("99.5");
    await press(card, "Approve");
    await see(page, "You have approved.");
    expect(await page.locator("article").count()).toBe(1);
    const message = "We are sorry.\r\nYour refund is on its way. 🙏";
    expect(await resultOf("refund-1042")).toMatchObject({
      who: ann.who,
      note: "as agreed ✓",
      value: { order: "A-1042", dollars: 99.5, message, placed: new Date("2031-03-01") },
    });
  });

  test("with no script, by keyboard alone, it rejects with a note", async () => {
    const { ann, start } = tenant("keys");
    await start("ask", "by-keyboard", {}, 1);
    const page = await open(ann, "/perdure/", { javaScriptEnabled: false });
    for (const key of ["Tab", "Enter", "Tab", "Tab"]) await page.keyboard.press(key);
    await page.keyboard.type("too soon");
    for (const key of ["Enter", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await see(page, "You have rejected.");
    expect((await client.result("by-keyboard")).error.message).toContain("rejected by ann@example.com: too soon");
  });

  test("nobody approves a value that another approver has changed since the page was shown", async () => {
    const { ann, start } = tenant("quorum");
    await start("payout", "payout-edited", undefined, 1);
    const page = await open(ann, "/perdure");
    await client.approve("payout-edited", { approved: true, who: "bo", role: "finance", value: 99_000 });
    await press(page, "Approve");
    await see(page, "The gate has changed since you opened it");
    expect(await page.getByLabel("Value").inputValue()).toBe("99000");

    await page.getByLabel("Value").fill("18000");
    await press(page, "Approve");
    await see(page, "the others must approve again");
    await see(page, "Nothing waits for you");
    expect(await (await send({ ...ann, who: "eve" }, "/runs/payout-edited/gate?step=sign-off")).text()).toMatch(
      /You may not decide: .*eve.* is excluded/,
    );
    await client.approve("payout-edited", { approved: true, who: "bo", role: "finance" });
    expect(await resultOf("payout-edited")).toBe(18_000);
  });

  test("its pages have each gate whole, though the run's envelope has cut the later ones short", async () => {
    const { ann, start } = tenant("many");
    const artifacts = `${"word ".repeat(3_600)}and the last line`;
    await start("ask", "many-gates", { times: 26, artifacts }, 26);
    expect((await client.status("many-gates")).metadata.pending!.at(-1)).not.toHaveProperty("artifacts");
    const page = await open(ann, "/perdure");
    expect(await page.locator("article").count()).toBe(20);
    await page.getByRole("link", { name: "Older gates" }).click();
    await page.waitForURL(/cursor/);
    expect(await page.locator("article", { hasText: "and the last line" }).count()).toBe(6);
  });

  test("it goes on looking by itself when others' gates have used up a page's time", async () => {
    const { ann, start } = tenant("crowded");
    await start("ask", "mine", { prompt: "Is this mine?" }, 1);
    await Promise.all(Array.from({ length: 10 }, (_, n) => start("payout", `theirs-${n}`, undefined, 1)));
    const queries = spyOnQueries();
    queries.mockImplementationOnce((request: any) => setTimeout(400).then(() => service.queryWorkflow(request)));
    const page = await open({ ...ann, roles: [] }, "/perdure");
    await see(page, "Is this mine?");
    expect(await page.evaluate("performance.getEntriesByType('resource').length")).toBeGreaterThan(0);
    expect(await page.locator("article").count()).toBe(1);
  });
});

describe("an approval link", () => {
  const linkTo = (runId: string, expiresInMs = 3_600_000) =>
    approvalLink({
      runId,
      step: "review",
      who: "cy@example.com",
      role: "finance",
      expiresInMs,
      secret,
      url: `${origin()}/perdure`,
    });

  test("it shows the question and changes nothing, approves once, and is then dead", async () => {
    await tenant("links").start("refund", "refund-77", { order: "B-77", dollars: 40 }, 1);
    const link = linkTo("refund-77");
    const page = await open(null, link);
    await page.reload();
    await see(page, "Refund $40 on order B-77?");
    await looksRight(page, "link");
    expect(await page.getByRole("navigation").count()).toBe(0);
    expect((await client.status("refund-77")).status).toBe("approval_required");

    const other = await open(null, link);
    await press(page, "Approve");
    await see(page, "You have approved.");
    await looksRight(page, "link-done");
    await press(other, "Reject");
    await see(other, "There is nothing left to decide");
    await looksRight(other, "link-dead");
    expect((await page.goto(link))!.status()).toBe(410);
    expect(await resultOf("refund-77")).toMatchObject({ approved: true, who: "cy@example.com", vouched_by: "link" });
  });

  test("one that is altered or has expired shows nothing, and decides nothing", async () => {
    await tenant("bad-links").start("refund", "refund-78", { order: "B-78", dollars: 40 }, 1);
    const good = linkTo("refund-78");
    const page = await open(null, good);
    const version = await page.locator("[name=version]").inputValue();
    const forged = `${linkTo("refund-78", 1e9).replace(/\.[^.]+$/, "")}.${good.split(".").at(-1)}`;
    for (const [link, status, heading] of [
      [forged, 403, "This link does not work"],
      [linkTo("refund-78", 1), 410, "This link is too old"],
    ] as const) {
      expect((await page.goto(link))!.status()).toBe(status);
      expect(await page.locator("h1").textContent()).toBe(heading);
      expect(await page.content()).not.toContain("B-78");
      expect((await page.request.post(link, { form: { version, decision: "approve" } })).status()).toBe(status);
    }
    expect((await client.status("refund-78")).status).toBe("approval_required");
  });
});

describe("a run's page", () => {
  test("it follows a map, and an agent in a child, without being loaded again", async () => {
    const { ann, start } = tenant("northwind");
    const release = file();
    let goOn = () => {};
    const held = new Promise<void>((resolve) => (goOn = resolve));
    onTestFinished(() => goOn());
    model.play([
      { text: "I will check the order first.", toolCalls: [{ name: "orders_look-up", input: { order: "A-1" } }] },
      {
        text: "28 of 30 rows were imported. Two have no postcode. Order A-1 has shipped with DHL.",
        hold: { after: "Two have no", until: () => held },
      },
    ]);
    await start("import-orders", "import-2031-03-04", { release });
    const page = await open(ann, "/perdure/runs/import-2031-03-04");
    let loads = 0;
    page.on("load", () => loads++);
    await see(page, "20 of 30 items · 1 failed");
    await see(page, "row 4 has no postcode");
    await looksRight(page, "run-map");

    writeFileSync(release, "");
    await see(page, "row 27 has no postcode");
    await row(page, "write").click();
    await see(page, "Two have no");
    await page.locator(".call", { hasText: "shipped" }).waitFor();
    await see(page, "I will check the order first.");
    expect(await page.locator(".draft p").textContent()).toBe("28 of 30 rows were imported. Two have no");
    await looksRight(page, "run-agent");
    const other = await open(ann, page.url());
    await other.locator(".draft", { hasText: "28 of 30 rows were imported. Two have no" }).waitFor();

    goOn();
    await see(page, "Publish the report?");
    await page.locator(".transcript li:not(.draft)", { hasText: "has shipped with DHL" }).waitFor();
    expect(await page.locator(".draft").count()).toBe(0);
    expect(await row(page, "report").locator(".cost").textContent()).toMatch(/^\$0\.000/);
    expect(await rowNames(page)).toEqual([
      ...["download", "rows", "[4]/check", "[27]/check"],
      ...["report", "write", "orders.look-up[0]", "publish"],
    ]);
    expect(await page.evaluate("document.activeElement.textContent")).toContain("write");
    await row(page, "write").click();
    await page.locator(".details").waitFor({ state: "detached" });
    await looksRight(page, "run-gate");

    await other.getByRole("link", { name: "Review" }).click();
    await press(other, "Approve");
    await see(other, "You have approved.");
    await page.locator(".title", { hasText: "Succeeded" }).waitFor();
    await looksRight(page, "run-succeeded");
    await row(page, "orders.look-up[0]").click();
    await page.locator(".details", { hasText: "DHL" }).waitFor();
    expect(await page.getByRole("button", { name: "Fork from here" }).count()).toBe(0);
    expect(loads).toBe(0);
    expect(await page.getByRole("link", { name: "Open in Temporal" }).getAttribute("href")).toBe(
      "http://temporal.test/namespaces/default/workflows/import-2031-03-04",
    );
  });

  test("it finds any item of a tree of shards, and pages through those that failed", async () => {
    const { ann, start } = tenant("wide");
    await client.result(await start("wide", "wide-1"));
    const page = await open(ann, "/perdure/runs/wide-1");
    const failed = Array.from({ length: 25 }, (_, n) => `[${70 * n + 69}]/square`);
    const shows = (names: string[]) =>
      until(
        () => rowNames(page),
        (all) => String(all) === String(["each", ...names]),
      );
    await shows(failed.slice(0, 5));
    await page.getByRole("link", { name: "List the 25 failed items" }).click();
    await shows(failed.slice(0, 20));
    await page.getByRole("link", { name: "Next" }).click();
    await shows(failed.slice(20));
    await page.getByLabel("Go to item").fill("1190");
    await page.keyboard.press("Enter");
    await shows(Array.from({ length: 20 }, (_, n) => `[${1190 + n}]/square`));
    await row(page, "[1200]/square").click();
    await page.locator(".details", { hasText: "1440000" }).waitFor();
    await looksRight(page, "run-items");
  });

  test("it has a row for an item whose body has thrown, and for one whose failure a retry has kept", async () => {
    const { ann, start } = tenant("contacts");
    await client.result(await start("contacts", "contacts-1"));
    const page = await open(ann, "/perdure/runs/contacts-1?list=each&only=failed&step=each[1]");
    await page.locator(".details", { hasText: "bo is no address" }).waitFor();
    expect(await rowNames(page)).toEqual(["each", "[1]", "[2]/check"]);
    expect(await page.getByRole("button", { name: "Fork from here" }).count()).toBe(0);
    await expect(client.retry("contacts-1", { from: "each[1]" })).rejects.toThrow('the run has no step "each[1]"');

    const { runId } = await client.retry("contacts-1", { from: "each[0]/check" });
    await client.result(runId);
    await page.goto(`${origin()}/perdure/runs/${runId}`);
    await row(page, "[2]").getByText("reused · row 1 has no postcode").waitFor();
    expect(await rowNames(page)).toEqual(["each", "[0]/check", "[1]", "[2]"]);
    await looksRight(page, "run-kept-failures");
  });

  test("it reaches into a fan-out within a fan-out and into a graph, and links to a detached run", async () => {
    const { ann, start } = tenant("nested");
    expect((await client.result(await start("nested", "nested-1"))).error).toEqual({});
    const page = await open(ann, "/perdure/runs/nested-1?step=later");
    await page.locator("#steps[aria-busy=false]").waitFor();
    const shops = ["[0]", "fetch", "store", "[1]", "fetch", "store"];
    expect(await rowNames(page)).toEqual(["regions", "[0]/shops", ...shops, "plan", "first", "later"]);
    await looksRight(page, "run-nested");
    await page.getByRole("link", { name: "Open the detached run" }).click();
    await row(page, "note").waitFor();
  });

  test("it shows why a run has failed, retries it, and forks the retry", async () => {
    const { ann, start } = tenant("mail");
    const mended = file();
    await client.result(await start("newsletter", "newsletter/März 100%", mended));
    const page = await open(ann, "/perdure/runs");
    await page.getByRole("link", { name: "newsletter/März 100%" }).click();
    await page.getByRole("alert").getByRole("link", { name: "send" }).click();
    await page.locator(".details", { hasText: "550 mailbox unavailable" }).waitFor();
    await looksRight(page, "run-failed");
    await page.getByRole("link", { name: "Show 15 more steps" }).click();
    await row(page, "[12]/pass").waitFor();

    writeFileSync(mended, "");
    await press(page, "Retry");
    for (const key of ["Tab", "Tab", "Tab"]) await page.keyboard.press(key);
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    await press(page, "Retry");
    await looksRight(page, "run-retry");
    await press(page, "Retry the run");
    await page.locator(".title", { hasText: /100%-retry.*Succeeded/ }).waitFor();
    expect(await row(page, "compose").textContent()).toContain("reused");

    await row(page, "compose").click();
    await press(page, "Fork from here");
    await press(page, "Fork the run");
    await see(page, "fork of");
    await page.locator(".title", { hasText: "Succeeded" }).waitFor();
    expect(await row(page, "compose").textContent()).not.toContain("reused");
  });

  test("it pauses and cancels a run, and keeps what is being typed while it is updated", async () => {
    const { ann, start } = tenant("cancel");
    await start("ask", "to-cancel", { times: 2 }, 2);
    const page = await open(ann, "/perdure/runs/to-cancel");
    await press(page, "Pause");
    await press(page, "Unpause");
    await page.getByRole("button", { name: "Pause", exact: true }).waitFor();
    await press(page, "Cancel");
    await page.getByLabel("Reason").fill("ordered twice");
    await client.approve("to-cancel", { approved: true, step: "each[0]/gate" });
    await until(
      () => page.locator("#open-gates li").count(),
      (count) => count === 1,
    );
    await press(page, "Cancel the run");
    await see(page, "Cancelled: ordered twice");
    await page.locator(".title", { hasText: "Cancelled" }).waitFor();
    await looksRight(page, "run-cancelled");
  });

  test("it lists evidence, with what did not hold first", async () => {
    const { ann, start } = tenant("audit");
    const folder = file();
    mkdirSync(folder);
    writeFileSync(join(folder, "auth.js"), "scryptSync(password, salt, 64)");
    const cites = (requirement: string, observed: string) => ({
      requirement,
      status: "satisfied",
      evidence: { path: "auth.js", observed },
    });
    const reconciliation = [
      cites("Name the algorithm", "scryptSync(password"),
      cites("Name the salt", "randomBytes(16)"),
    ];
    model.play([JSON.stringify({ kind: "RESULT", body: "With scrypt.", result_ir: { reconciliation } })]);
    await client.result(await start("audit", "audit-1", folder));
    const page = await open(ann, "/perdure/runs/audit-1");
    await see(page, "Not held");
    expect(await page.locator("#evidence_refs .badge").allTextContents()).toEqual(["Not held", "Held"]);
    await looksRight(page, "run-evidence");
  });

  test("it does not wait for a busy worker, but shows the steps that have open children, and the rest follows", async () => {
    const { ann, start } = tenant("busy");
    await start("ask", "busy", { times: 3 }, 3);
    const answer = holdQueries();
    const sent = await (await send(ann, "/runs/busy")).text();
    answer();
    expect(sent).toMatch(/Approval required.*More are being read.*<b>each<.*at items 0 to 2/s);
    expect(sent).not.toContain("data-final");
    const events = eventsOf(await send(ann, "/runs/busy/live"));
    await untilAwaitsApproval(events);
    await events.return(undefined);
  });

  test("while the worker is busy, it has the steps that were last read, a child's too", async () => {
    const { ann, start } = tenant("last-read");
    await start("ask", "last-read", { times: 2 }, 2);
    const pageText = async () => (await send(ann, "/runs/last-read")).text();
    await until(pageText, (text) => text.includes("[1]/gate</b>"));
    await client.approve("last-read", { approved: true, step: "each[0]/gate" });
    onTestFinished(holdQueries());
    expect(await pageText()).toMatch(/aria-busy="true".*\[1\]\/gate<\/b>/s);
  });

  test("twenty viewers share what a worker is asked", async () => {
    const { ann, start } = tenant("viewers");
    await start("ask", "watched", { times: 2 }, 2);
    const queries = spyOnQueries();
    const viewers = await Promise.all(
      Array.from({ length: 20 }, async () => eventsOf(await send(ann, "/runs/watched/live"))),
    );
    await Promise.all(viewers.map(untilAwaitsApproval));
    await Promise.all(viewers.map((events) => events.return(undefined)));
    // Each viewer alone would need two. A slow machine adds two whenever the readings have aged.
    expect(queries.mock.calls.length).toBeLessThan(viewers.length);
  });
});

test("the list of runs is filtered by workflow, status and tag, and has costs", async () => {
  const everyone = { who: "ops@example.com", can: ["read"] };
  const page = await open({ ...everyone, tags: { tenant: "new" } }, "/perdure/runs");
  await see(page, "There are no runs yet");
  await looksRight(page, "runs-empty");

  const { start } = tenant("lists");
  model.play(["No IR.", "Still none."]);
  await client.result(await start("audit", "audit-2", home));
  await start("refund", "refund-5", { order: "C-5", dollars: 5 }, 1);
  await until(async () => (await client.list({ status: "failed", workflow: "audit" })).runs.length);
  const all = await open(everyone, "/perdure/runs");
  await looksRight(all, "runs");
  const filter = async (fields: Record<string, string>) => {
    for (const name of ["Workflow", "Tag"]) await all.getByLabel(name).fill(fields[name] ?? "");
    await all.getByLabel("Status").selectOption(fields.Status ?? "");
    await Promise.all([all.waitForEvent("load"), press(all, "Filter")]);
    return all.locator("tbody th a:first-child").allTextContents();
  };
  expect(await filter({ Tag: "tenant=lists" })).toEqual(["refund-5", "audit-2"]);
  expect(await filter({ Tag: "tenant=lists", Workflow: "refund" })).toEqual(["refund-5"]);
  expect(await filter({ Tag: "tenant=lists", Status: "Failed" })).toEqual(["audit-2"]);
  expect(await all.locator("tbody").textContent()).toMatch(/\$0\.00\d+/);
  expect(await filter({ Workflow: "x' OR 'a' = 'a" })).toEqual([]);
  await see(all, "No run matches");
});

test("HTML and javascript: links stay text, in a prompt, an artifact, a value, an id, a tag and a reply", async () => {
  const markup = `"'></textarea></title></script><img src=x onerror=alert(1)>`;
  const { ann, start } = tenant(markup);
  const artifacts = [
    { [markup]: "javascript:alert(1)", isEscaped: true, url: 'https://example.com/"onfocus=alert(1)' },
  ];
  const id = await start("ask", markup, { prompt: markup, artifacts, value: { [markup]: markup } }, 1);
  model.play([markup, markup]);
  await client.result(await start("audit", "markup-reply", home));

  const run = `/perdure/runs/${encodeURIComponent(id)}`;
  const page = await open({ ...ann, who: markup }, "/perdure");
  expect(await page.locator("textarea").inputValue()).toBe(markup);
  await see(page, "javascript:alert(1)");
  const policy = (await send(ann, "")).headers.get("content-security-policy");
  expect(policy).toMatch(
    /^default-src 'none'; style-src 'sha256-\S+'; script-src 'sha256-\S+';.*frame-ancestors 'none'/,
  );
  const paths = [run, "/perdure/runs", "/perdure/runs/markup-reply?step=report", `${run}x`, `/perdure?done=${markup}`];
  for (const path of paths) {
    await page.goto(origin() + path);
    await page.locator("#steps[aria-busy=true]").waitFor({ state: "detached" });
    expect(await page.locator("main").textContent()).toContain(path.endsWith("x") ? "<img src=x" : markup);
    expect(await page.locator("img, [onfocus], [href^=javascript]").count()).toBe(0);
  }
});

describe("each route", () => {
  const { ann, start } = tenant("guarded");
  beforeAll(async () => void (await start("ask", "guarded", {}, 1)));

  test.for([
    ["GET", "", "read"],
    ["GET", "/runs", "read"],
    ["GET", "/runs/guarded", "read"],
    ["GET", `/runs/${encodeURIComponent("guarded/each[0-0]")}`, "read"],
    ["GET", "/runs/guarded/live", "read"],
    ["GET", "/runs/guarded/gate?step=each[0]/gate", "read"],
    ["POST", "/runs/guarded/gate?step=each[0]/gate", "approve"],
    ...["cancel", "retry", "pause", "unpause"].map((action) => ["POST", `/runs/guarded/${action}`, "operate"]),
  ])(
    "%s '%s' needs an identity, the permission %s, the run's tenant and its own origin",
    async ([method, path, needed]) => {
      const status = async (identity: unknown, headers = {}) =>
        (await send(identity, path, { method, headers })).status;
      expect(await status(null)).toBe(401);
      expect(await status({ ...ann, can: ann.can.filter((each) => each !== needed) })).toBe(403);
      expect(await status(ann, { origin: "http://elsewhere.test" })).toBe(403);
      const foreign = await send({ ...ann, tags: { tenant: "another" } }, path, { method });
      if (path.includes("guarded")) expect(foreign.status).toBe(404);
      else expect(await foreign.text()).not.toContain("guarded");
      expect(await client.status("guarded")).toMatchObject({ status: "approval_required", status_detail: "" });
    },
  );

  test("a reader is shown no button, and an error is a page for a browser and JSON for any other", async () => {
    const page = await open({ ...ann, can: ["read"] }, `/perdure/runs/${encodeURIComponent("guarded/each[0-0]")}`);
    await page.locator(".details").waitFor();
    expect(await page.getByRole("button").count()).toBe(0);
    await page.goto(`${origin()}/perdure/runs/missing`);
    await see(page, "There is no such run");
    await looksRight(page, "error");
    await see(await open(null, "/perdure"), "You are not signed in");
    expect(await (await send(ann, "/runs/missing")).json()).toMatchObject({ error: { code: "unknown_run" } });
  });
});

// Last, since it stops the worker.
test("with no worker, the inbox does not pass for empty, and a run's page says so and keeps its steps", async () => {
  const { ann, start } = tenant("stalled");
  await start("refund", "refund-9", { order: "D-9", dollars: 9 }, 1);
  const run = await open(ann, "/perdure/runs/refund-9");
  await row(run, "review").waitFor();
  await stopWorker();
  await client.cancel("refund-9");

  const inbox = await open(ann, "/perdure");
  await see(inbox, "Some gates may be missing, since no worker answers for refund-9.");
  expect(await inbox.locator(".blank").count()).toBe(0);
  await looksRight(inbox, "inbox-stalled");
  await see(run, /No worker serves this run.*It is cancelled when one does/);
  expect(await rowNames(run)).toEqual(["review"]);
  expect(await run.getByRole("button").count()).toBe(0);
  await looksRight(run, "run-stalled");
});
