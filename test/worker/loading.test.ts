import { describe, expect, test } from "vitest";
import { loadConfig } from "../../dist/worker/config.js";
import { loadProject } from "../../dist/worker/project/load-project.js";
import { imports, project, toolAndDriver, transform } from "./projects.js";

const idsIn = async (paths) => (await loadProject(paths)).workflows.map(({ workflow }) => workflow.id);

describe("loading a project", () => {
  test("a folder gives its default and named exports, in every kind of module, and skips what is not source", async () => {
    const trap = 'throw new Error("this file must not be loaded");';
    const { folder } = project({
      "a.ts": `const flow: object = ${transform("a")};\nexport default flow;\nexport const again = flow;`,
      "b.js": `export const b = ${transform("b")};`,
      "deep/c.mjs": `export default ${transform("c")};`,
      "deep/d.cjs": `module.exports = ${transform("d")};`,
      "index.ts": 'export { b } from "./b.js";\nexport const group = { kind: "group", id: "g", steps: [] };',
      ...Object.fromEntries(
        ["a.test.ts", "a.d.ts", "perdure.config.ts", "node_modules/x/index.js", ".cache/x.js", "test/x.ts"].map(
          (name) => [name, trap],
        ),
      ),
    });
    expect(await idsIn([folder])).toEqual(["a", "b", "c", "d"]);
  });

  test.each(["ts", "js", "mjs"])(
    "a second load of .%s files sees an edit, and a driver that nothing exports",
    async (type) => {
      const source = (id) => ({
        "package.json": '{ "type": "module" }',
        [`name.${type}`]: `${imports}${toolAndDriver(id, "() => 1").replaceAll("export ", "")}\nexport const id = "${id}";`,
        [`flow.${type}`]: `import { id } from "./name.${type}";\nexport default { ...${transform("")}, id };`,
      });
      const { path, write } = project();
      for (const id of ["before", "after"]) {
        write(source(id));
        const { workflows, drivers, files } = await loadProject([path(`flow.${type}`)]);
        expect(workflows.map(({ workflow }) => workflow.id)).toEqual([id]);
        expect([...drivers.keys()]).toEqual([`${id}-driver`]);
        expect(files).toEqual([path(`flow.${type}`), path(`name.${type}`)]);
      }
    },
  );

  test("a package's driver is found by every load, though the package is evaluated once", async () => {
    const { path } = project({
      "node_modules/pack/package.json": '{ "type": "module", "exports": "./index.js" }',
      "node_modules/pack/index.js":
        'export const driver = { id: "packed", kind: "sdk", implements: [], implementations: [] };',
      "flow.ts": `import { driver } from "pack";\nexport default ${transform("a", "() => driver.id")};`,
    });
    const loads = await Promise.all([loadProject([path("flow.ts")]), loadProject([path("flow.ts")])]);
    expect(loads.map(({ drivers }) => [...drivers.keys()])).toEqual([["packed"], ["packed"]]);
  });

  test.each([
    [
      "a duplicate workflow id",
      { "a.ts": `export default ${transform("x")}`, "b.ts": `export const b = ${transform("x")}` },
      /duplicate workflow id "x".*a\.ts.*b\.ts.*another id/,
    ],
    [
      "a syntax error in an imported file",
      { "a.ts": 'import "./lib/b.js";', "lib/b.ts": "\nconst = 1;" },
      /b\.ts:2:7 does not compile/,
    ],
    ["an import that is not there", { "a.ts": 'import "left-out";' }, /a\.ts imports "left-out".*Install the package/],
    [
      "a throw at the top level",
      { "a.ts": '\n\nthrow new Error("no key");' },
      /a\.ts:3 threw while it was loading: no key/,
    ],
    [
      "an invalid workflow",
      { "a.ts": 'export default { id: "x", steps: [{ kind: "mop", id: "y" }] };' },
      /a\.ts, the export 'default'.*mop/s,
    ],
    [
      "a workflow in a driver file",
      { "a.driver.ts": `export default ${transform("x")}` },
      /a\.driver\.ts exports the workflow "x".*Move/,
    ],
    [
      "two drivers with one id",
      { "a.ts": imports + toolAndDriver("t", "() => 1"), "b.ts": imports + toolAndDriver("t", "() => 2") },
      /b\.ts: two drivers have the id "t-driver".*a\.ts/,
    ],
    [
      "a driver of no known kind",
      { "a.ts": imports + toolAndDriver("t", "() => 1").replace("builtin", "rest") },
      /a\.ts.*"rest".*builtin, sdk, http/,
    ],
  ])("%s is refused, naming the file", async (_, files, message) => {
    await expect(loadProject([project(files).folder])).rejects.toThrow(message);
  });

  test("a path that is missing, or is no module, is refused", async () => {
    const { path } = project({ "notes.txt": "" });
    await expect(loadProject([path("nope.ts")])).rejects.toThrow(/nope\.ts does not exist/);
    await expect(loadProject([path("notes.txt")])).rejects.toThrow(/notes\.txt is not a workflow file/);
    await expect(loadProject([])).rejects.toThrow(/at least one file or folder/);
  });
});

describe("the config", () => {
  test("is empty with no file, and is the default export of one", async () => {
    const { folder, write } = project();
    expect(await loadConfig({ cwd: folder })).toEqual({});
    write({ "perdure.config.ts": 'export default { storage: { dir: await Promise.resolve("kept" as string) } };' });
    expect(await loadConfig({ cwd: folder })).toEqual({ storage: { dir: "kept" } });
  });

  test.each([
    ["export default { storge: {} };", /unknown key "storge"\. Keys: storage, /],
    ['export default { codecs: "hunter2" };', /"codecs" must be an array of payload codecs\.$/],
    ["export default { limits: { mail: { concurrency: 0 } } };", /"limits" must be an object of limits, by id: /],
    ['export default { storge: {}, codecs: "hunter2" };', /unknown key "storge".*\n.*"codecs" must be [a-z ]+\.$/],
    ["export const storage = {};", /default export of .*perdure\.config\.mjs must give an object/],
  ])("%s is refused", async (source, message) => {
    await expect(loadConfig({ cwd: project({ "perdure.config.mjs": source }).folder })).rejects.toThrow(message);
  });

  test("must exist when it is named", async () => {
    await expect(loadConfig({ cwd: project().folder, path: "other.ts" })).rejects.toThrow(/other\.ts does not exist/);
  });
});
