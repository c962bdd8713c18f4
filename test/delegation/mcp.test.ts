import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { mcpDriver } from "perdure/drivers";
import { expect, test } from "vitest";
import { ADAPTERS, ask, useEndpoint } from "../agents/endpoint.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { editor, files } from "./files.js";
import { call, calls, resultsIn, useFolder } from "./support.js";
import { look } from "./tools.driver.js";

const model = await useEndpoint();
const server = temporalServer();
const folder = useFolder();
process.env.FILES_FOLDER = folder;
process.env.PATH = resolve("node_modules/.bin") + delimiter + process.env.PATH;

const node = (id: string, ...args: string[]) => mcpDriver({ id, server: { command: process.execPath, args } });
const paged = node("paged", new URL("./paged-server.mjs", import.meta.url).pathname);

test("an agent uses the filesystem server with no tool declared, and its writes wait for approval", {
  tags: ["temporal"],
}, async () => {
  const path = join(folder, "note.txt");
  writeFileSync(path, "teh end");
  model.play([
    call("read_text_file", { path }),
    call("write_file", { path, content: "the end" }),
    call("move_file", { source: path, destination: `${path}.old` }),
    "Fixed.",
  ]);
  const worker = await startWorkerProcess(server, new URL("./files.ts", import.meta.url).pathname);
  try {
    const run = await server.start(editor);
    const { metadata } = await run.gates("edit/write_file[1]");
    expect(metadata.pending?.[0]?.value).toEqual({ path, content: "the end" });
    expect(readFileSync(path, "utf8")).toBe("teh end");
    await run.approve({ approved: true });
    await run.gates("edit/move_file[2]");
    expect(readFileSync(path, "utf8")).toBe("the end");
    await run.approve({ approved: false });
    expect(outputOf(await run.result()).text).toBe("Fixed.");
    expect(resultsIn(model.requests[3])).toEqual([
      "teh end",
      expect.stringContaining("Successfully wrote"),
      "approval_rejected: rejected",
    ]);
    expect(model.requests[3]?.tools).toEqual(expect.arrayContaining(["read_text_file", "list_directory", "edit_file"]));

    const { events } = await run.handle.fetchHistory();
    const requests = events!.flatMap(({ activityTaskScheduledEventAttributes: scheduled }) =>
      scheduled?.activityType?.name?.startsWith("anthropic/") ? scheduled.input!.payloads![0]!.data!.length : [],
    );
    expect(requests).toHaveLength(4);
    expect(Math.max(...requests)).toBeLessThan(1_500);
  } finally {
    await worker.kill();
  }
});

test.each(ADAPTERS)("%s accepts the filesystem server's schemas, and is told of a call that fails", async (adapter) => {
  model.play([call("read_text_file", { path: join(folder, "absent") }), "Done."]);
  outputOf(await ask({ adapter, tools: [{ mcp: files }] }));
  expect(resultsIn(model.requests[1])[0]).toContain("ENOENT");
});

test("every page is listed, under names that providers take, and a tool with no hint counts as mutating", async () => {
  const names = ["docs_search", "docs_search_2", "_2fa", "look", "wipe"];
  model.play([calls(...names.map((name): any => [name, {}])), "Done."]);
  const asked: string[] = [];
  const approve = ({ step }: any) => asked.push(step) > 0;
  await ask({ tools: [{ mcp: paged, approval: { when: (_, tool) => tool.mutates } }] }, { approve });
  expect(model.requests[0]?.tools).toEqual(names);
  expect(resultsIn(model.requests[1])).toEqual(["docs/search", "docs.search", "2fa", "look", "wipe"]);
  expect(asked).toEqual(["ask/wipe[4]"]);
});

test("`only` hides the other tools, and `prefix` keeps a name apart", async () => {
  model.play([calls(["docs_look", {}], ["wipe", {}]), "Done."]);
  await ask({ tools: [look, { mcp: paged, only: ["look"], prefix: "docs_" }] });
  expect(resultsIn(model.requests[1])).toEqual(["look", 'no_route: there is no tool "wipe". Tools: look, docs_look.']);
});

test.each<[object[], string, string]>([
  [[{ mcp: paged, only: ["serach"] }], "no_route", '"paged" lacks. It has: docs/search, docs.search, 2fa, look, wipe.'],
  [[look, { mcp: paged }], "invalid_workflow", 'the tool "look" of tools[0] and the MCP tool "look" of tools[1]'],
  [[{ mcp: node("down", "-e", "console.error('no licence')") }], "unreachable", 'driver "down" cannot be reached'],
  [[{ mcp: { ...paged, "~server": undefined } }], "no_route", "Call mcpDriver at the top level"],
])("a server's tools that cannot be offered fail the step before any spend: %#", async (tools, code, message) => {
  model.play([]);
  const { error } = await ask({ tools: tools as never });
  expect(error).toMatchObject({ code, message: expect.stringContaining(message) });
  expect(error?.message).toMatch(/^step 'ask': /);
  expect(model.requests).toEqual([]);
});
