import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runWorkflow } from "perdure";
import { afterAll, describe, expect, test } from "vitest";
import { outputOf, temporalHost } from "../support/hosts.js";
import { sharedFile } from "../support/shared.js";

const file = sharedFile("sources/step-algebra.txt");

describe.skipIf(file === undefined)("the samples of the step algebra's reference", () => {
  if (file === undefined) return void test.todo("they run where ../shared holds them");
  const source = readFileSync(file, "utf8");
  const between = (start: string, end: string) =>
    source.slice(source.indexOf(start), source.indexOf(end, source.indexOf(start)));

  // Inside the checkout, where `perdure` resolves to the build.
  const scratch = join(import.meta.dirname, "../../.perdure");
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(join(scratch, "samples-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const write = (name: string, code: string) => {
    writeFileSync(join(folder, name), code);
    return join(folder, name);
  };

  const quickStart = between("import { runWorkflow", "//    output ===").replaceAll(
    /"@agentproto\/[\w-]+"/g,
    '"perdure"',
  );
  const inProcess = write("in-process.ts", `${quickStart}\nexport { output, bindings }`);
  const served = write(
    "served.ts",
    quickStart.replace("const wf", "export const wf").replace(/^.*await runWorkflow.*$/m, ""),
  );
  const collect = write(
    "collect.ts",
    `import { defineDriver, defineTool, implementTool } from "perdure";
     import { z } from "zod";
     const fetchDetail = defineTool({ id: "detail", description: "", inputSchema: z.object({ url: z.string() }), outputSchema: z.object({ url: z.string() }) });
     const implementations = [implementTool(fetchDetail, ({ input }) => { if (input.url.endsWith("410")) throw new Error("expired"); return input; })];
     const candidates = [defineDriver({ id: "web", name: "", description: "", kind: "http", implements: [{ tool: "detail" }], implementations })];
     export const tolerant = { id: "tolerant", steps: [${between('{\n  kind: "map"', "// →")}] };`,
  );
  const temporal = temporalHost([served, collect]);

  test("the quick start runs in-process with only its imports changed", async () => {
    const { output, bindings } = await import(inProcess);
    expect([output, bindings.steps.d]).toEqual([{ n: 42 }, { n: 42 }]);
  });

  test("the quick start runs on Temporal once its workflow is exported", { tags: ["temporal"] }, async () => {
    expect(outputOf(await temporal.run("double-then-add"))).toEqual({ n: 42 });
  });

  test("the collect sample gives the same on both hosts", { tags: ["temporal"] }, async () => {
    const input = ["/1", "/410", "/3"];
    const expected = {
      results: [
        { status: "fulfilled", index: 0, value: { url: "/1" } },
        { status: "rejected", index: 1, item: "/410", error: "expired" },
        { status: "fulfilled", index: 2, value: { url: "/3" } },
      ],
      succeeded: 2,
      failed: 1,
    };
    expect((await runWorkflow({ workflow: (await import(collect)).tolerant, input })).output).toStrictEqual(expected);
    expect(outputOf(await temporal.run("tolerant", input))).toStrictEqual(expected);
  });
});
