// The programs that tests need besides Node and the lockfile's packages. Each is a tag of Vitest's: a test declares one
// with `{ tags: ["chromium"] }`, and a whole file with a `@module-tag` comment. runner.ts finds or installs the program
// before such a test runs. Installs use package registries alone, and the first can take minutes.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheFolder, findOnPath, installFromCondaForge, runProgram } from "../../worker/embedded/programs.js";

interface Program {
  /** Returns the program's path, after installing it if need be. Throws the reason why it cannot be had. */
  find(): string | Promise<string>;
  /** Tells the user how to get the program. */
  remedy: string;
}

const GEMINI_CLI = "@google/gemini-cli@0.72.0";
const OR_CONDA = "or install micromamba, with which the tests get it from conda-forge.";

export const programs = {
  temporal: {
    find: sharedTemporal,
    remedy: `Run \`npm start\` once, which downloads it, or put \`temporal\` on PATH, ${OR_CONDA}`,
  },
  // The dev server does not migrate a database, so a kept home needs the version that wrote it.
  "temporal-server-1-31": {
    find() {
      const shared = sharedTemporal();
      const fits = execFileSync(shared, ["--version"], { encoding: "utf8" }).includes("Server 1.31.");
      return fits ? shared : fromCondaForge("temporal", "temporalio-cli=1.7");
    },
    remedy: `Set PERDURE_TEMPORAL_CLI to version 1.7 of \`temporal\`, ${OR_CONDA}`,
  },
  chromium: {
    find: findChromium,
    remedy: "Install Chromium or Chrome (`sudo apt-get install chromium`), or set CHROMIUM_PATH.",
  },
  postgres: {
    find: () => debianInitdb() ?? findOnPath("initdb") ?? fromCondaForge("initdb", "postgresql"),
    remedy: `Put PostgreSQL's \`initdb\` on PATH (\`sudo apt-get install postgresql\` will also do), ${OR_CONDA}`,
  },
  seaweedfs: {
    find: () => findOnPath("weed") ?? fromCondaForge("weed", "seaweedfs"),
    remedy: `Put SeaweedFS's \`weed\` on PATH, ${OR_CONDA}`,
  },
  "docker-compose": {
    find: () => findOnPath("docker-compose") ?? fromCondaForge("docker-compose", "docker-compose"),
    remedy: `Put \`docker-compose\` on PATH (it needs no Docker engine here), ${OR_CONDA}`,
  },
  // At 100 MB it is too large to be a dependency.
  "gemini-cli": {
    find: () => fromNpm("node_modules/.bin/gemini", GEMINI_CLI),
    remedy: `The tests install ${GEMINI_CLI} themselves, once npm can reach its registry.`,
  },
  // A model from the config may be of any of these, and only v3 is a dependency.
  "ai-sdk-v2": aiSdk("@ai-sdk/anthropic@2.0.117", "@ai-sdk/openai-compatible@1.0.61"),
  "ai-sdk-v4": aiSdk("@ai-sdk/anthropic@4.0.119", "@ai-sdk/openai@4.0.133", "@ai-sdk/openai-compatible@3.0.103"),
  "newest-node": {
    find: () => process.env.NEWEST_NODE ?? fromCondaForge("node", "nodejs"),
    remedy: `Set NEWEST_NODE to the path of the newest release of \`node\`, ${OR_CONDA}`,
  },
  script: {
    find() {
      if (process.platform !== "linux") throw new Error("the `script` of this system takes other flags");
      return onPath("script");
    },
    remedy: "On Linux, install util-linux's `script` (`sudo apt-get install bsdutils`).",
  },
  curl: { find: () => onPath("curl"), remedy: "Install curl (`sudo apt-get install curl`)." },
  git: { find: () => onPath("git"), remedy: "Install Git (`sudo apt-get install git`)." },
  openssl: { find: () => onPath("openssl"), remedy: "Install OpenSSL (`sudo apt-get install openssl`)." },
  ps: { find: () => onPath("ps"), remedy: "Install `ps` (`sudo apt-get install procps`)." },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof programs;

export const pathVariable = (name: ProgramName) => `TEST_PROGRAM_${name.toUpperCase().replaceAll("-", "_")}`;

/** Returns the path of a program that the running test has as a tag. */
export function programPath(name: ProgramName) {
  const path = process.env[pathVariable(name)];
  if (path === undefined) throw new Error(missingTag(name));
  return path;
}

export const missingTag = (name: ProgramName) =>
  `This test needs the tag "${name}". Give it { tags: ["${name}"] }, or give its file a @module-tag comment: see docs/testing.md.`;

/** The global setup has looked for `temporal` once for all files, since it starts their server. */
function sharedTemporal() {
  if (process.env.TEST_TEMPORAL_MISSING) throw new Error(process.env.TEST_TEMPORAL_MISSING);
  return process.env.PERDURE_TEMPORAL_CLI as string;
}

function onPath(command: string) {
  const path = findOnPath(command);
  if (path === undefined) throw new Error(`\`${command}\` is not on PATH`);
  return path;
}

/** Debian keeps PostgreSQL's server programs off PATH. */
function debianInitdb() {
  const folder = "/usr/lib/postgresql";
  const versions = existsSync(folder) ? readdirSync(folder).sort((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(folder, version, "bin", "initdb")).find(existsSync);
}

async function findChromium() {
  const find = () =>
    [
      process.env.CHROMIUM_PATH,
      ...["chromium", "chromium-browser", "google-chrome"].map((name) => findOnPath(name)),
      "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ].find((path) => path && existsSync(path));

  if (!find() && process.getuid?.() === 0 && findOnPath("apt-get")) {
    const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
    await runProgram("apt-get", ["update"], env);
    const install = ["install", "-y", "--no-install-recommends", "chromium", "fonts-liberation"];
    await runProgram("apt-get", ["-o", "DPkg::Lock::Timeout=300", ...install], env);
  }
  return find() ?? onPath("chromium");
}

function fromNpm(file: string, ...packages: string[]) {
  return installOnce(packages.join("+"), file, (prefix) => {
    const flags = ["--prefix", prefix, "--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund"];
    return runProgram("npm", ["install", ...flags, ...packages]);
  });
}

/** The program's path is the folder that holds these packages. */
function aiSdk(...packages: string[]): Program {
  return {
    find: () => fromNpm("node_modules/@ai-sdk", ...packages),
    remedy: `The tests install ${packages.join(" and ")} themselves, once npm can reach its registry.`,
  };
}

const fromCondaForge = (command: string, name: string) =>
  installOnce(name, `bin/${command}`, (prefix) => installFromCondaForge(name, prefix));

/** Returns the path of `file` in the package `name`, which is installed in the user's cache unless it is there. */
async function installOnce(name: string, file: string, install: (prefix: string) => Promise<void>) {
  const link = join(cacheFolder(), "test-programs", name.replace(/[^\w.-]/g, "_"));
  const path = join(link, file);
  if (existsSync(path)) return path;

  // A conda environment cannot be moved, so a link publishes it once it is whole. Of two at once, the first link wins.
  mkdirSync(dirname(link), { recursive: true });
  const scratch = mkdtempSync(`${link}-`);
  try {
    await install(join(scratch, "env"));
    symlinkSync(join(scratch, "env"), link);
  } catch (error) {
    rmSync(scratch, { recursive: true, force: true });
    if (!existsSync(path)) throw error;
  }
  return path;
}
