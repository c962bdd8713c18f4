// Hooks for a suite in which only some tests are tagged with a program.
import { beforeAll, type RunnerTestCase } from "vitest";
import { missingTag, type ProgramName } from "./programs.js";
import { testsOf } from "./runner.js";

function beforeAllWith(tag: ProgramName, hook: (tagged: RunnerTestCase[]) => unknown) {
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads this pattern to learn which fixtures a hook uses.
  beforeAll(({}, suite) => hook(testsOf(suite).filter(({ tags }) => tags?.includes(tag))));
}

/** Works as `beforeAll`, but only if a test with this tag will run. */
export function beforeAllTagged(tag: ProgramName, hook: () => unknown) {
  beforeAllWith(tag, (tagged) => (tagged.some(({ mode }) => mode === "run") ? hook() : undefined));
}

/** Returns the address of the Temporal server that all files share. The suite fails if none of its tests has the tag. */
export function sharedServerAddress() {
  beforeAllWith("temporal", (tagged) => {
    if (tagged.length === 0) throw new Error(missingTag("temporal"));
  });
  return process.env.TEST_TEMPORAL_ADDRESS as string;
}
