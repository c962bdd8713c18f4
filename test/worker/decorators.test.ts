import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { runWorkflow } from "perdure";
import { loadWorkflow } from "perdure/testing";
import { createWorker } from "perdure/worker";
import { afterAll, beforeAll, expect, test } from "vitest";
import { build } from "../../dist/worker/build/build.js";
import { loadProject } from "../../dist/worker/project/load-project.js";
import { imports, project, transform } from "./projects.js";

const run = promisify(execFile);
const tsc = join(import.meta.dirname, "../../node_modules/.bin/tsc");

/** Whether a field is defined or assigned shows in an object's keys, and in whether an inherited setter is called. */
const fields = `
export class Base {
  set watched(value: unknown) { seen.push("set " + value); }
}
export class Plain extends Base {
  unset?: string;
  // @ts-ignore
  watched = 1;
  constructor(public given = "given") { super(); }
}
export const seen: unknown[] = [];
export enum Level { Low, High }
export enum Colour { Red = "red" }
export interface Shape { sides: number }`;

const experimental = `
import { Base, Colour, Level, Plain, type Shape, seen } from "./fields.js";
export const metadata: unknown[] = [];
const nameOf = (type: any): unknown => (Array.isArray(type) ? type.map(nameOf) : (type?.name ?? String(type)));
// The sandbox's own globals are frozen.
if (!Object.isFrozen(Reflect)) {
  (Reflect as any).metadata = (key: string, type: unknown) => (_: object, member?: string) => {
    if (member || key === "design:paramtypes") metadata.push([member ?? "class", key, nameOf(type)]);
  };
}
const note = (label: string) => (_: object, key?: string, more?: unknown): any => void seen.push([label, key ?? null, typeof more]);
const shout = (target: object, key: string) => {
  let value: unknown;
  Object.defineProperty(target, key, { get: () => value, set: (given) => (value = given + "!") });
};
@note("class")
class Book extends Plain {
  @note("asserted") title!: string;
  @note("outer") @note("inner") pages: number = 3;
  @shout loud: string = "hey";
  @note("enum") level!: Level;
  @note("enum") colour!: Colour;
  @note("type") shape?: Shape;
  constructor(@note("parameter") readonly base?: Base) { super(); }
  @note("method") async read(@note("parameter") from: Date, level: Level): Promise<void> {}
  @note("static") static count: number = 0;
}
const book = new Book();
export const behaviour = [Object.keys(book), book.loud, seen];`;

const standard = `
import { Plain, seen } from "./fields.js";
export const metadata: unknown[] = [];
function note(_: unknown, { kind, name, addInitializer }: any) {
  seen.push([kind, name]);
  addInitializer(() => seen.push(["initialized", name]));
}
const double = (_: undefined, context: ClassFieldDecoratorContext) => (value: number) => value * 2;
const shout = (method: () => string) => function (this: unknown) { return method.call(this) + "!"; };
export @note class Book extends Plain {
  @note title!: string;
  @double pages = 3;
  @note accessor shelf = "top";
  @note static count = 0;
  @note #secret() {}
  @shout say() { return "hey " + this.pages; }
}
const book = new Book();
export const behaviour = [Object.keys(book), book.say(), book.shelf, seen];`;

const legacy = { experimentalDecorators: true, emitDecoratorMetadata: true };
const cases = {
  experimental: [experimental, { compilerOptions: legacy }],
  assigning: [experimental, { compilerOptions: { experimentalDecorators: true, useDefineForClassFields: false } }],
  inherited: [experimental, { extends: "../base.json" }],
  standard: [standard, { compilerOptions: { target: "ES2022" } }],
  standardAssigning: [standard, { compilerOptions: { target: "ES2020" } }],
} as const;

const app = project({
  "package.json": '{ "type": "module" }',
  "base.json": `// A comment.\n${JSON.stringify({ compilerOptions: { ...legacy, target: "ES2021" } })}`,
});
for (const [id, [subject, tsconfig]] of Object.entries(cases)) {
  app.write({
    [`${id}/tsconfig.json`]: JSON.stringify({ ...tsconfig, files: ["subject.ts"] }),
    [`${id}/fields.ts`]: fields,
    [`${id}/subject.ts`]: subject,
    [`${id}/look.driver.ts`]: `${imports}import { behaviour, metadata } from "./subject.js";
      export const look = defineTool({ id: "${id}", description: "", inputSchema: z.any(), execute: () => ({ behaviour, metadata }) });`,
    [`${id}/flow.ts`]: `import { look } from "./look.driver.js";\nimport { behaviour } from "./subject.js";
      export default { id: "${id}", steps: [{ kind: "tool", id: "look", tool: look, input: () => 1 }],
        output: (b) => ({ inDriver: b.steps.look, inSelector: behaviour }) };`,
  });
}

app.write({
  "throws.ts": `const d = (..._: unknown[]) => {};\n@d class A {}\n\nexport default ${transform("throws", "() => JSON.parse(String(A))")};`,
});

/** What each case gives when `tsc` compiles it, and Node runs that. */
const expected = {};
beforeAll(async () => {
  for (const id of Object.keys(cases)) {
    const out = app.path(`dist/tsc/${id}`);
    await run(tsc, ["-p", app.path(id), "--outDir", out, "--noCheck", "--module", "nodenext"]);
    const print = `import("${out}/subject.js").then((m) => console.log(JSON.stringify([m.behaviour, m.metadata])))`;
    const [behaviour, metadata] = JSON.parse((await run(process.execPath, ["-e", print])).stdout);
    expected[id] = { inDriver: { behaviour, metadata }, inSelector: behaviour };
  }
  expect(new Set(Object.values(expected).map((each) => JSON.stringify(each))).size).toBe(Object.keys(cases).length);
});
afterAll(() => void Reflect.deleteProperty(Reflect, "metadata"));

test.each(Object.keys(cases))("%s classes run in process as they do after tsc", async (id) => {
  const { output } = await runWorkflow({ workflow: await loadWorkflow(id, [app.path(id)]) });
  expect(output).toEqual(expected[id]);
});

test("they do so in a build's drivers and in the sandbox", { tags: ["temporal"] }, async () => {
  const out = app.path("dist/built");
  await build({ paths: [app.folder], out, home: app.options.home });
  await (await createWorker({ ...app.options, paths: [out] })).runUntil(async () => {
    for (const id of Object.keys(cases)) expect(await app.run(id), id).toEqual(expected[id]);
    expect(await app.run("throws").catch((error) => JSON.stringify(error.cause.details))).toContain("throws.ts:4");
  });
});

test("an edit of tsconfig.json alone makes a new bundle", async () => {
  const { folder, write, path, options } = project({
    "flow.ts":
      'class A { a?: 1 }\nexport default { id: "a", steps: [{ kind: "transform", id: "a", compute: () => new A() }] };',
  });
  const versionWith = async (useDefineForClassFields) => {
    write({ "tsconfig.json": JSON.stringify({ compilerOptions: { useDefineForClassFields } }) });
    return (await build({ paths: [folder], out: path("dist"), home: options.home })).version;
  };
  expect(await versionWith(true)).not.toBe(await versionWith(false));
});

test.each([true, false])(
  "an error names its own line, with experimentalDecorators: %s",
  async (experimentalDecorators) => {
    const load = (last) => {
      const source = `const d = (..._: unknown[]) => {};\n\ninterface A {}\n@d class B {\n  @d b!: A;\n}\n\n${last}`;
      const tsconfig = JSON.stringify({ compilerOptions: { experimentalDecorators } });
      return loadProject([project({ "tsconfig.json": tsconfig, "flow.ts": source }).folder]);
    };
    await expect(load('throw new Error("no");')).rejects.toThrow("flow.ts:8 threw while it was loading: no");
    await expect(load("const = 1;")).rejects.toThrow(/flow\.ts:8:7 does not compile/);
  },
);
