// @module-tag temporal
import { Validator } from "@cfworker/json-schema";
import { createClient } from "perdure/client";
import { approvalLink, createHandler, type Identity } from "perdure/http";
import { scriptedModel } from "perdure/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { contextOf } from "../../dist/client/create-client.js";
import { readLinkToken } from "../../dist/http/link-token.js";
import { decideByLink, openLink } from "../../dist/http/links.js";
import { readHandlerOptions } from "../../dist/http/options.js";
import { closedAddress, gatesOf } from "../client/harness.js";
import { linesIn, useOperations } from "../operations/serve.js";
import { until } from "../support/until.js";
import { admin, authenticate, caller, eventsOf, everything, readUntil, workflowsFile } from "./harness.js";

Object.assign(process.env, { PERDURE_URL: "http://app.test/perdure", PERDURE_LINK_SECRET: "only the tests know this" });

const { client, serve, file, address, home } = useOperations("http");
const workflows = ["order", "pair", "nested", "paid", "echo", "failing", "cached", "chat", "detaches", "debounced"];
const options = { client, authenticate, basePath: "/perdure", workflows };
const handler = createHandler(options);
const as = (identity: Partial<Identity> | null) => caller(handler, identity && { ...admin, ...identity });
const [root, acme, globex] = [as({}), as({ tags: { tenant: "acme" } }), as({ tags: { tenant: "globex" } })];
const resultOf = async (runId: string): Promise<any> => (await client.result(runId)).outputs.result;
const pathOf = (runId: string) => `/runs/${encodeURIComponent(runId)}`;

const model = await scriptedModel(({ messages }) => `I have had ${messages.length} messages.`);
Object.assign(process.env, model.env);
let withNoWorker: { runId: string; answer: unknown };
beforeAll(async () => {
  const runId = await root.start("nested");
  const decision = { approved: true, step: "sub/review" };
  const answer = await as({ who: "ann", roles: ["sales", "finance"] }).post(`${pathOf(runId)}/approve`, decision);
  withNoWorker = { runId, answer };
  await serve({ paths: [workflowsFile] });
});
afterAll(() => model.close());

const routes = [
  ["GET", "/runs", "read"],
  ["GET", "/runs/{id}", "read"],
  ["GET", "/runs/{id}/events", "read"],
  ["GET", "/runs/{id}/transcript", "read"],
  ["GET", "/pending", "read"],
  ["GET", "/openapi.json", "read"],
  ["POST", "/runs", "start", { workflow: "order" }],
  ["POST", "/runs/{id}/approve", "approve", { approved: true }],
  ["POST", "/runs/{id}/resume", "resume", { event: "paid" }],
  ["POST", "/runs/{id}/cancel", "operate", {}],
  ["POST", "/runs/{id}/retry", "operate", {}],
  ["POST", "/runs/{id}/pause", "operate", {}],
  ["POST", "/runs/{id}/unpause", "operate", {}],
].map(([method, path, permission, body]) => ({ method, path, permission, body }) as Record<string, any>);

describe("nothing is open", () => {
  let runId: string;
  let childId: string;
  beforeAll(async () => {
    runId = await acme.start("nested", undefined, "guarded");
    childId = (await gatesOf(client, runId))[0]!.run_id;
  });
  const attempt = (who: typeof root, { method, path, body }: Record<string, any>, id = runId) =>
    who.get(path.replace("{id}", encodeURIComponent(id)), { method, body: body && JSON.stringify(body) });

  test("these tests know every route that the OpenAPI document has", async () => {
    const { paths } = (await root.get("/openapi.json")).body;
    const documented = Object.entries<object>(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    expect(documented.sort()).toEqual(routes.map(({ method, path }) => `${method} /api${path}`).sort());
  });

  test.each(routes)("$method $path is 401 with no identity, and 403 with all but $permission", async (route) => {
    expect(await attempt(as(null), route)).toMatchObject({ status: 401, body: { error: { code: "unauthenticated" } } });
    const { status, body } = await attempt(as({ can: everything.filter((each) => each !== route.permission) }), route);
    expect([status, body.error.code]).toEqual([403, "forbidden"]);
    expect(body.error.message).toContain(`"${route.permission}"`);
  });

  test.each(routes.filter(({ path }) => path.includes("{id}")))(
    "$method $path tells another tenant of a run, and of its child, what it tells of no run",
    async (route) => {
      for (const id of [runId, childId, "guarded", "no-such-run"]) {
        const error = { code: "unknown_run", message: `there is no run ${JSON.stringify(id)}` };
        expect(await attempt(globex, route, id)).toEqual({ status: 404, body: { error } });
      }
    },
  );

  test("a tenant's lists have its own runs alone, and it cannot ask for another's", async () => {
    const ids = async (who: typeof root) => [
      ...(await who.get("/runs")).body.runs.map((run: any) => run.run_id),
      ...(await who.get("/pending")).body.gates.map((gate: any) => gate.run.id),
    ];
    expect(
      await until(
        () => ids(acme),
        ({ length }) => length === 2,
      ),
    ).toEqual([runId, runId]);
    expect(await ids(globex)).toEqual([]);
    for (const path of ["/runs", "/pending"]) expect((await globex.get(`${path}?tag=tenant=acme`)).status).toBe(403);
  });

  test("all those attempts have changed nothing, and the tenant sees its child by its root's tags", async () => {
    expect((await acme.get(pathOf(runId))).body).toMatchObject({ status: "approval_required", logs: [] });
    expect((await acme.get(pathOf(childId))).status).toBe(200);
    expect((await acme.post(`${pathOf(runId)}/approve`, { approved: true })).body.outcome).toBe("taken");
  });

  test("a run of another task queue is not found, even by a caller without tags", async () => {
    const other = createClient({ address, home, taskQueue: "served-by-nobody" });
    const { runId } = await other.start("order");
    onTestFinished(() => other.cancel(runId).then(other.close));
    expect((await root.post(`${pathOf(runId)}/cancel`)).status).toBe(404);
  });
});

describe("starting", () => {
  test("gives 201, and then 200 for the same id, whatever characters that has", async () => {
    const id = "a/b c?d#e%2F 100% 🧾";
    const body = { workflow: "echo", input: "<b>hi</b> 👋", id };
    expect(await root.post("/runs", body)).toEqual({ status: 201, body: { runId: id, created: true } });
    expect(await root.post("/runs", body)).toEqual({ status: 200, body: { runId: id, created: false } });
    await client.result(id);
    expect((await root.get(pathOf(id))).body).toMatchObject({ run_id: id, outputs: { result: body.input } });
    expect(await root.post("/runs", { workflow: "order", id })).toMatchObject({
      status: 409,
      body: { error: { code: "run_exists" } },
    });
  });

  test("is for the handler's workflows alone", async () => {
    const { status, body } = await root.post("/runs", { workflow: "mailed" });
    expect([status, body.error.code]).toEqual([404, "unknown_workflow"]);
    expect(body.error.message).toContain("order, pair");
  });

  test("takes run options from the identity, and refuses them in the body", async () => {
    for (const field of ["tags", "maxTotalCostUsd", "cacheKey", "options"])
      expect((await acme.post("/runs", { workflow: "echo", [field]: {} })).body.error.message).toContain(
        `may not have "${field}"`,
      );
    const capped = as({
      tags: { tenant: "capped" },
      runOptions: { maxTotalCostUsd: 0, tags: { tenant: "x", plan: "free" } },
    });
    const { status, metadata } = await client.result(await capped.start("chat", "Hello"));
    expect([status, metadata.tags]).toEqual(["budget_exceeded", { tenant: "capped", plan: "free" }]);
  });

  test("a tenant's input cannot tag a run as another's, and what the run detaches is the tenant's too", async () => {
    const runId = await acme.start("order", { tags: { tenant: "globex" } });
    await gatesOf(client, runId);
    expect((await globex.get(pathOf(runId))).status).toBe(404);
    const detached = await resultOf(await acme.start("detaches", { tags: { tenant: "globex" } }));
    await gatesOf(client, detached.runId);
    const seen = await Promise.all([acme, globex].map(async (who) => (await who.get(pathOf(detached.runId))).status));
    expect(seen).toEqual([200, 404]);
  });

  test("two tenants that choose one id have a run each, which each finds by that id", async () => {
    const ids = [await acme.start("echo", "of acme", "same"), await globex.start("echo", "of globex", "same")];
    expect(await Promise.all(ids.map(resultOf))).toEqual(["of acme", "of globex"]);
    expect((await globex.get("/runs/same")).body.outputs.result).toBe("of globex");
    expect(await resultOf(await globex.start("echo", "my own", ids[0]))).toBe("my own");
  });

  test("two tenants have a thread each under one name, and a transcript shows the caller's", async () => {
    const say = async (who: typeof root, text: string) => {
      const runId = await who.start("chat", text);
      await client.result(runId);
      return JSON.stringify((await who.get(`${pathOf(runId)}/transcript?step=reply`)).body.messages);
    };
    await say(acme, "Our secret");
    expect(await say(globex, "Hello")).toMatch(/^(?!.*Our secret).*I have had 1 messages/);
    expect(await say(acme, "Again")).toContain("I have had 3 messages");
  });

  test("a workflow reads the tenant that the handler has vouched for, and keeps its keys apart by that", async () => {
    const tenants = await Promise.all([acme, globex].map(async (who) => resultOf(await who.start("debounced"))));
    expect(tenants).toEqual(["acme", "globex"]);
  });

  test("two tenants have a cache each under one key", async () => {
    const draw = async (tenant: string) =>
      resultOf(await as({ tags: { tenant }, runOptions: { cacheKey: "k" } }).start("cached"));
    const first = await draw("a");
    expect([await draw("a"), await draw("b")].map((drawn) => drawn === first)).toEqual([true, false]);
  });
});

describe("deciding", () => {
  test("who and role come from the identity, and the record says that the handler vouched for them", async () => {
    const runId = await root.start("nested");
    const [gate] = await gatesOf(client, runId);
    const approve = (who: Partial<Identity>, more = {}) =>
      as(who).post(`${pathOf(runId)}/approve`, { approved: true, ...more });
    expect((await approve({ roles: [] }, { role: "finance" })).status).toBe(400);
    expect((await approve({}, { who: "ann" })).status).toBe(400);
    expect(await approve({ who: "bob", roles: ["sales"] })).toMatchObject({
      status: 409,
      body: {
        outcome: "refused",
        reason: expect.stringContaining('"bob" is not an approver'),
        error: { code: "refused" },
      },
    });
    expect(await approve({ who: "ann", roles: ["sales", "finance"] }, { note: "ok" })).toEqual({
      status: 200,
      body: { outcome: "taken", step: "sub/review" },
    });
    expect(await resultOf(runId)).toMatchObject({ who: "ann", role: "finance", note: "ok", vouched_by: "handler" });
    expect((await approve({})).status).toBe(409);
    expect(JSON.stringify((await client.status(gate!.run_id)).logs)).toContain("for whom the HTTP handler vouched");
  });

  test("a decision that comes while no worker runs is kept, and reaches a child's gate with its voucher and the right role", async () => {
    expect(withNoWorker.answer).toMatchObject({ status: 200, body: { outcome: "queued" } });
    expect(await resultOf(withNoWorker.runId)).toMatchObject({ who: "ann", role: "finance", vouched_by: "handler" });
  });

  test("a decision by the client is not marked as vouched for", async () => {
    const runId = await root.start("order");
    await client.approve(runId, { approved: true, step: "review", who: "ann", role: "finance" });
    expect(await resultOf(runId)).toEqual({ approved: true, who: "ann", role: "finance" });
  });

  test("a quorum counts people, keeps each one's voucher, and leaves the inbox of those who have approved", async () => {
    const runId = await root.start("pair");
    const inbox = async (who: Partial<Identity>) =>
      (await as(who).get("/pending?workflow=pair&mine=true")).body.gates.length;
    await until(() => inbox({ who: "ann" }));
    const approve = async (who: string) =>
      (await as({ who }).post(`${pathOf(runId)}/approve`, { approved: true })).body;
    expect(await approve("ann")).toMatchObject({ outcome: "taken", needed: 1 });
    expect(await approve("ann")).toMatchObject({ outcome: "duplicate" });
    expect([await inbox({ who: "ann" }), await inbox({ roles: ["sales"] }), await inbox({ who: "cy" })]).toEqual([
      0, 0, 1,
    ]);
    // A gate that is not the caller's takes no place in their page.
    const later = await root.start("pair");
    await until(async () => (await inbox({ who: "cy" })) === 2);
    await as({ who: "cy" }).post(`${pathOf(later)}/approve`, { approved: true, step: null, note: null });
    const { gates } = (await as({ who: "cy" }).get("/pending?workflow=pair&mine=true&limit=1")).body;
    expect(gates).toMatchObject([{ run: { id: runId } }]);
    await approve("cy");
    expect((await resultOf(runId)).decisions).toMatchObject(
      ["ann", "cy"].map((who) => ({ who, vouched_by: "handler" })),
    );
  });

  test("a value that JSON cannot hold is read in wire form, and can be sent back so", async () => {
    const { runId } = await client.start("order", { value: { due: new Date(0), cents: 12n } });
    const [{ value, since }] = (await gatesOf(client, runId)) as any;
    const approve = (more: object) => root.post(`${pathOf(runId)}/approve`, { approved: true, ...more });
    expect((await approve({ since: new Date(0).toISOString() })).body.reason).toBe("the gate has closed");
    await approve({ since, value: { ...value, cents: { $perdure: "BigInt", value: "13" } } });
    expect((await resultOf(runId)).value).toEqual({ due: new Date(0), cents: 13n });
    expect((await root.get(pathOf(runId))).body.outputs.result.value.due).toEqual(value.due);
  });

  test("an event resumes a run once, and is refused when that has ended", async () => {
    const runId = await root.start("paid");
    await gatesOf(client, runId);
    const resume = () => root.post(`${pathOf(runId)}/resume`, { event: "paid", payload: { amount: 12 } });
    expect(await resume()).toEqual({ status: 200, body: { outcome: "taken", step: "wait" } });
    expect(await resultOf(runId)).toEqual({ amount: 12 });
    expect(await resume()).toMatchObject({ status: 409, body: { outcome: "refused" } });
  });
});

describe("operating", () => {
  test("a run is paused, unpaused and cancelled, and is not retried while it is open", async () => {
    const path = pathOf(await acme.start("order"));
    await until(async () => (await acme.get(path)).body.status === "approval_required");
    expect((await acme.post(`${path}/pause`)).body).toEqual({ outcome: "taken" });
    expect((await acme.get(path)).body.status_detail).toBe("paused");
    expect((await acme.post(`${path}/unpause`)).body).toEqual({ outcome: "taken" });
    expect(await acme.post(`${path}/retry`)).toMatchObject({ status: 409, body: { error: { code: "run_open" } } });
    expect((await acme.post(`${path}/cancel`, { reason: "not needed" })).body).toEqual({ requested: true });
    await until(async () => (await acme.get(path)).body.status === "cancelled");
  });

  test("a retry stays its tenant's, under the id that the tenant chooses, and within the tenant's cap", async () => {
    const runId = await acme.start("failing");
    await client.result(runId);
    const capped = as({ tags: { tenant: "acme" }, runOptions: { maxTotalCostUsd: 1 } });
    expect((await capped.post(`${pathOf(runId)}/retry`, { maxTotalCostUsd: 2 })).status).toBe(403);
    expect((await capped.post(`${pathOf(runId)}/retry`, { maxTotalCostUsd: Number.NaN })).status).toBe(400);
    const retry = () => acme.post(`${pathOf(runId)}/retry`, { id: "again" });
    const { status, body } = await retry();
    expect([status, (await retry()).status]).toEqual([201, 200]);
    expect((await acme.get("/runs/again")).body.run_id).toBe(body.runId);
    expect((await globex.get(pathOf(body.runId))).status).toBe(404);
    expect((await root.get("/runs/again")).status).toBe(404);
  });
});

describe("events", () => {
  const names = (events: any[]) => events.map(({ type, step }) => `${type} ${step ?? ""}`.trim());
  const whole = [
    ...["step_started price", "step_ended price", "step_started review", "gate_opened review"],
    ...["gate_closed review", "step_ended review", "run_ended"],
  ];

  test("a stream resumes after any event, on any handler, and tells a browser when to stop", async () => {
    const runId = await root.start("order");
    const path = `${pathOf(runId)}/events`;
    const before = await readUntil(root.send(path), "gate_opened");
    await root.post(`${pathOf(runId)}/approve`, { approved: true });
    const other = caller(createHandler(options), admin);
    const after = (id: string) => other.send(path, { headers: { "last-event-id": id } });
    const all = [...before, ...(await readUntil(after(before.at(-1).id), "run_ended"))];
    expect(names(all)).toEqual(whole);
    for (const [index, { id }] of all.slice(0, -1).entries())
      expect(names(await readUntil(after(id), "run_ended"))).toEqual(whole.slice(index + 1));
    expect((await after(all.at(-1).id)).status).toBe(204);
    expect(await root.get(`${path}?cursor=nonsense`)).toMatchObject({
      status: 400,
      body: { error: { code: "input_invalid" } },
    });
  });

  test("a hundred viewers, wherever they join, get every event from one stream", async () => {
    const own = createClient({ address, home, taskQueue: contextOf(client)!.taskQueue });
    onTestFinished(own.close);
    const queries = vi.spyOn(contextOf(own)!.temporal.workflowService, "queryWorkflow");
    const viewer = caller(createHandler({ ...options, client: own }), admin);
    const runId = await root.start("order");
    await gatesOf(client, runId);
    const path = `${pathOf(runId)}/events`;

    const past = await readUntil(root.send(path), "gate_opened");
    const follow = async (skipped: number) =>
      eventsOf(await viewer.send(skipped === 0 ? path : `${path}?cursor=${past[skipped - 1].id}`));
    const first = await follow(0);
    for (const _ of past) await first.next();
    const others = await Promise.all(Array.from({ length: 99 }, (_, index) => follow(index % 5)));
    const seen = [first, ...others].map(async (events) => {
      const all = [];
      for await (const event of events) all.push(event);
      return names(all);
    });
    await root.post(`${pathOf(runId)}/approve`, { approved: true });
    expect(await Promise.all(seen)).toEqual(
      [4, ...others.map((_, index) => index % 5)].map((skipped) => whole.slice(skipped)),
    );
    // A stream of its own would have cost each viewer at least one.
    expect(queries.mock.calls.length).toBeGreaterThan(0);
    expect(queries.mock.calls.length).toBeLessThan(50);
  });
});

describe("approval links", () => {
  const context = readHandlerOptions(options);
  const tokenOf = (link: string) => link.replace("http://app.test/perdure/link/", "");

  test("a hook's link shows its gate, changes nothing until it decides, and is then dead", async () => {
    const mailbox = file();
    const { runId } = await client.start("mailed", mailbox, { tags: { tenant: "acme" } });
    const token = tokenOf(await until(() => linesIn(mailbox)[0]));
    for (const _ of [1, 2])
      expect((await openLink(context, token)).gate).toMatchObject({ run: { id: runId }, prompt: "Pay?" });
    // The hook ran later than this, and another gate might have opened at the path by then.
    const [{ since }] = (await gatesOf(client, runId)) as any;
    expect(readLinkToken(context.linkSecret, token).openedBy).toBe(Date.parse(since));
    expect(await decideByLink(context, token, { approved: true })).toMatchObject({ outcome: "taken" });
    expect(await resultOf(runId)).toMatchObject({ who: "ann", role: "finance", vouched_by: "link" });
    await expect(decideByLink(context, token, { approved: false })).rejects.toMatchObject({ code: "gate_closed" });
  });

  test("a link obeys approvers, and is dead for a later run of the gate, once expired, or if any character is changed", async () => {
    const runId = await root.start("order");
    const [{ since }] = (await gatesOf(client, runId)) as any;
    const token = (more: object) =>
      tokenOf(approvalLink({ runId, step: "review", who: "bob", expiresInMs: 600_000, ...more }));
    const codeOf = (given: string) =>
      openLink(context, given).then(
        () => "opened",
        ({ code }) => code,
      );
    expect(await decideByLink(context, token({}), { approved: true })).toMatchObject({ outcome: "refused" });
    await expect(
      openLink(context, token({ since: new Date(Date.parse(since) - 1).toISOString() })),
    ).rejects.toMatchObject({
      code: "gate_closed",
      reason: expect.stringContaining("made before the gate"),
    });
    expect(await codeOf(token({ secret: "somebody else's secret" }))).toBe("link_invalid");
    const brief = token({ expiresInMs: 1 });
    await until(async () => (await codeOf(brief)) === "link_expired");
    const good = token({});
    const altered = [...good].flatMap((char, at) => [
      good.slice(0, at),
      good.slice(0, at) + (char === "A" ? "B" : "A") + good.slice(at + 1),
    ]);
    expect(new Set(await Promise.all(altered.map(codeOf)))).toEqual(new Set(["link_invalid"]));
    expect(await codeOf(good)).toBe("opened");
  });
});

test("what the routes answer fits the OpenAPI document", async () => {
  const { paths } = (await root.get("/openapi.json")).body;
  const fits = ({ status, body }: { status: number; body: unknown }, method: string, path: string) => {
    const { schema } = paths[`/api${path}`][method].responses[status].content["application/json"];
    expect(new Validator(schema, "2020-12", false).validate(body).errors, `${method} ${path}`).toEqual([]);
  };
  const started = await root.post("/runs", { workflow: "order" });
  fits(started, "post", "/runs");
  const path = pathOf(started.body.runId);
  await gatesOf(client, started.body.runId);
  for (const list of ["/runs", "/pending"]) fits(await root.get(list), "get", list);
  fits(await root.get(path), "get", "/runs/{id}");
  for (const action of ["pause", "unpause"]) fits(await root.post(`${path}/${action}`), "post", `/runs/{id}/${action}`);
  for (const who of [as({ roles: [] }), root])
    fits(await who.post(`${path}/approve`, { approved: false }), "post", "/runs/{id}/approve");
  await client.result(started.body.runId);
  fits(await root.get(path), "get", "/runs/{id}");
  for (const action of ["cancel", "retry"]) fits(await root.post(`${path}/${action}`), "post", `/runs/{id}/${action}`);
  const chat = await root.start("chat", "Hello");
  await client.result(chat);
  fits(await root.get(`${pathOf(chat)}/transcript?step=reply`), "get", "/runs/{id}/transcript");
});

test("with Temporal out of reach, the answer is 503 with the client's code", async () => {
  const lost = createClient({ address: await closedAddress(), home });
  onTestFinished(lost.close);
  const answer = await caller(createHandler({ ...options, client: lost }), admin).get("/runs/any");
  expect(answer).toMatchObject({ status: 503, body: { error: { code: "server_unreachable" } } });
});
