// V8's code cache for the largest CommonJS dependencies, which .ci/run preloads into every Node process. The tests start
// about a thousand, and this saves each worker a sixth of its start. Node does the same by itself from version 22 on.
//
// Run as a program, this file fills the folder TEST_CODE_CACHE. Preloaded, it only reads that.
const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const { dirname, join } = require("node:path");
const { Script } = require("node:vm");

const folder = process.env.TEST_CODE_CACHE;
const root = join(__dirname, "../..");
const packages = ["@temporalio/", "@grpc/", "protobufjs/", "rxjs/", "webpack/", "enhanced-resolve/", "acorn/"];
const prefixes = packages.map((name) => join(root, "node_modules", name));

const entryOf = (file) => join(folder, encodeURIComponent(`${process.version}${file.slice(root.length)}`));

/** The scripts that this process has compiled, if it is the one that fills the cache. */
const compiled = require.main === module ? new Map() : undefined;

const compileAsUsual = Module.prototype._compile;

function compile(source, file, ...rest) {
  // A script cannot call `import()`, nor begin with "#!" once it is wrapped.
  const fits = () => prefixes.some((prefix) => file.startsWith(prefix)) && !/^#!|^[^*\n]*\bimport\(/m.test(source);
  if (!(compiled ? fits() : file.startsWith(root) && existsSync(entryOf(file)))) {
    return compileAsUsual.call(this, source, file, ...rest);
  }
  const cachedData = compiled ? undefined : readFileSync(entryOf(file));
  const script = new Script(Module.wrap(source), { filename: file, cachedData });
  compiled?.set(file, script);
  const require = Module.createRequire(file);
  return script.runInThisContext().call(this.exports, this.exports, require, this, file, dirname(file));
}

/** A build runs most of what a worker runs as it starts. It also compiles the interpreter, once for all test files. */
async function fill() {
  await Promise.all([import("perdure/worker"), import("perdure/client")]);
  const { build } = await import("../../dist/worker/build/build.js");
  await build({ paths: [join(root, "examples/licence-audit")], out: join(folder, "build"), home: folder });
  for (const [file, script] of compiled) writeFileSync(entryOf(file), script.createCachedData());
}

if (folder !== undefined) Module.prototype._compile = compile;
if (compiled) void fill();
