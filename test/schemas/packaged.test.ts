// @module-tag temporal
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { createWorker } from "perdure/worker";
import { expect, test } from "vitest";
import { CLAUDE, useEndpoint } from "../agents/endpoint.js";
import { project } from "../worker/projects.js";

const model = await useEndpoint();

test("zod/v3 and zod/mini schemas that only a package imports are shown, with their descriptions", async () => {
  const app = project({
    "node_modules/schemas/package.json": '{ "type": "module", "exports": "./index.js" }',
    "node_modules/schemas/index.js": `import * as mini from "zod/mini";
      import { z } from "zod/v3";
      export const input = z.object({ day: z.date().describe("When") });
      export const output = mini.object({ day: mini.date().check(mini.describe("When")) });`,
    "flow.ts": `import { defineTool } from "perdure";
      import { input, output } from "schemas";
      const tools = [defineTool({ id: "book", description: "Books.", inputSchema: input, execute: () => "ok" })];
      export default {
        id: "books",
        steps: [{ kind: "agent", id: "ask", adapter: "${CLAUDE}", prompt: "Go.", tools, outputSchema: output }],
        output: (b) => b.steps.ask.output.day.getUTCFullYear(),
      };`,
  });
  symlinkSync(join(import.meta.dirname, "../../node_modules/zod"), app.path("node_modules/zod"));
  model.play(['{"day":"2030-05-06"}']);
  expect(await (await createWorker(app.options)).runUntil(() => app.run("books"))).toBe(2030);

  const { body, system } = model.requests[0] as any;
  const properties = { day: { type: "string", format: "date-time", description: "When" } };
  expect([body.tools[0].input_schema, JSON.parse(system.split("\n").at(-1))]).toMatchObject([
    { properties },
    { properties },
  ]);
});
