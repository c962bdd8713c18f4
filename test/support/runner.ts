// Vitest's runner, with one addition: it gets the programs that a file's tests are tagged with (see programs.ts).
// A test whose program cannot be had is skipped, and skip-reporter.ts tells the user. In CI its file fails instead.
import {
  type RunnerTask,
  type RunnerTaskResultPack,
  type RunnerTestCase,
  type RunnerTestFile,
  TestRunner,
  test,
} from "vitest";
import { type ProgramName, pathVariable, programs } from "./programs.js";
import { mayHaveTags } from "./test-files.js";

/** For each missing program, why it is missing and how to get it. */
type MissingPrograms = Record<string, string>;

declare module "vitest" {
  interface TaskMeta {
    missingPrograms?: MissingPrograms;
  }
}

export const testsOf = (task: RunnerTask): RunnerTestCase[] =>
  task.type === "test" ? [task] : task.tasks.flatMap(testsOf);

const inCi = !["", "false", "0"].includes(process.env.CI ?? "");

export default class ProgramRunner extends TestRunner {
  /** For each program that has been looked for, why it is missing, or `undefined` if it was found. */
  #problems = new Map<string, Promise<string | undefined>>();

  /** Vitest sets this on every runner. It sends results to the reporters. */
  declare onTaskUpdate: (results: RunnerTaskResultPack[], events: []) => Promise<void>;

  /** A file may use its programs as it loads. If one is missing, a single test stands for the file, which is not loaded. */
  override async importFile(path: string, source: "collect" | "setup") {
    const { tags = [] } = TestRunner.getCurrentSuite().file;
    if (source === "setup" || (await this.#missing(tags)) === undefined) return super.importFile(path, source);
    test("every test of this file", () => Promise.reject(new Error("The file was not loaded.")));
  }

  async onBeforeRunFiles(files: RunnerTestFile[]) {
    for (const file of files) {
      if (testsOf(file).some(({ tags }) => tags?.length) && !mayHaveTags(file.filepath)) {
        const message = "This file gets its tags from a function that `mayHaveTags` does not know. Add that to it.";
        file.result = { state: "fail", errors: [{ name: "Error", message }] };
      }
      for (const task of testsOf(file).filter(({ mode }) => mode === "run")) {
        const missing = await this.#missing(task.tags ?? []);
        if (missing === undefined) continue;
        task.mode = "skip";
        // The reporters already have the test as one that will run, and hear nothing of the tests in a skipped suite.
        await this.onTaskUpdate([[task.id, { state: "skip" }, task.meta]], []);
        file.meta.missingPrograms = { ...file.meta.missingPrograms, ...missing };
      }
      if (inCi && file.meta.missingPrograms) {
        const message = `CI may not skip a test for a missing program: ${Object.keys(file.meta.missingPrograms).join(", ")}`;
        file.result = { state: "fail", errors: [{ name: "Error", message }] };
      }
    }
  }

  /** A suite whose tests are all skipped must not run its hooks, which would start the program. */
  override onBeforeRunSuite(suite: Parameters<TestRunner["onBeforeRunSuite"]>[0]) {
    const tests = testsOf(suite);
    if (tests.length > 0 && tests.every(({ mode }) => mode === "skip")) suite.mode = "skip";
    return super.onBeforeRunSuite(suite);
  }

  async #missing(tags: string[]) {
    const missing: MissingPrograms = {};
    for (const name of tags.filter((tag): tag is ProgramName => tag in programs)) {
      if (!this.#problems.has(name)) this.#problems.set(name, provide(name));
      const problem = await this.#problems.get(name);
      if (problem !== undefined) missing[name] = problem;
    }
    return Object.keys(missing).length > 0 ? missing : undefined;
  }
}

/** Makes a program's path known to `programPath`, or returns why it is missing. */
async function provide(name: ProgramName) {
  try {
    process.env[pathVariable(name)] = await programs[name].find();
  } catch (error) {
    return `${(error as Error).message.replace(/\.$/, "")}.\n${programs[name].remedy}`;
  }
}
