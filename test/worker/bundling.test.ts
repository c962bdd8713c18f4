// @module-tag slow
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { createWorker } from "perdure/worker";
import { expect, test } from "vitest";
import { bundleProject } from "../../dist/worker/bundle/bundle-project.js";
import { loadProject } from "../../dist/worker/project/load-project.js";
import { call, imports, project, toolAndDriver, transform } from "./projects.js";

const bundleOf = async ({ options }) => bundleProject(await loadProject(options.paths), {}, options.home);

test("a bundle depends on the workflow code alone, and is compiled once", async () => {
  const driver = (reply) => `${imports}export const token = "hunter2";${toolAndDriver("t", `() => ${reply}`)}`;
  const files = {
    "t.driver.ts": driver(1),
    "flow.ts": `import { t, tDriver } from "./t.driver.js";\nexport default { id: "a", steps: [${call("t")}] };`,
  };
  const here = project(files);
  const bundle = await bundleOf(here);
  expect(bundle).not.toContain("hunter2");
  expect(bundle).not.toContain(join(import.meta.dirname, "../.."));
  expect(bundle, "Temporal's SDK is linked in later").not.toMatch(/class Activator|sdkVersion/);

  const elsewhere = project(Object.fromEntries(Object.entries(files).map(([name, text]) => [`a/b/${name}`, text])));
  expect(await bundleOf(elsewhere)).toBe(bundle);

  const cache = join(here.options.home, "compiled");
  const written = () => readdirSync(cache).map((name) => statSync(join(cache, name)).mtimeMs);
  const before = written();
  here.write({ "t.driver.ts": driver(2) });
  expect(await bundleOf(here)).toBe(bundle);
  expect(written()).toEqual(before);
});

test.each([
  [
    "a built-in called at the top level",
    { "lib.ts": 'import { tmpdir } from "node:os";\nexport const where = tmpdir();' },
    /lib\.ts cannot be loaded in the sandbox: os\.tmpdir is used at the top level.*\*\.driver\.ts/,
  ],
  [
    "a top-level await",
    { "lib.ts": "export const where = await 1;" },
    /lib\.ts.*`await` at its top level.*\*\.driver\.ts/s,
  ],
  [
    "a package that needs Node to load",
    {
      "lib.ts": 'export { where } from "native";',
      "node_modules/native/index.js": 'exports.where = require("os").tmpdir();',
    },
    /lib\.ts cannot be loaded in the sandbox\. It imports .*native.*\*\.driver\.ts/,
  ],
])("%s stops the worker, naming the file and the remedy", async (_, files, message) => {
  const flow = `import { where } from "./lib.js";\nexport default ${transform("a", "() => where")};`;
  await expect(createWorker(project({ ...files, "flow.ts": flow }).options)).rejects.toThrow(message);
});
