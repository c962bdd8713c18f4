import { BaseSequencer, type TestSpecification } from "vitest/node";

/**
 * The files that take longest. Most start many processes at once and depend on real timeouts, so they should neither run
 * beside each other, nor be left to run alone at the end. A clean checkout has no timings.
 */
const heavy = [
  "package/installed",
  "engine/fan-out",
  "limits/workers",
  "chaos/chaos",
  "checkpoints/continue",
  "calls/liveness",
  "cli/run",
  "engine/compute",
];

/** The heavy files are spread over this much of the queue. Its end has the smallest files. */
const SPREAD = 0.7;

/** Takes the largest files first, with the heavy ones at even intervals among them. */
export class SpreadHeavyFiles extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const spread = heavy.flatMap((name) => files.filter(({ moduleId }) => moduleId.includes(`/test/${name}`)));
    const queue = (await super.sort(files)).filter((file) => !spread.includes(file));
    for (const [index, file] of spread.entries()) {
      queue.splice(Math.floor((index / spread.length) * SPREAD * files.length), 0, file);
    }
    return queue;
  }
}
