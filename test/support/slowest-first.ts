import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The files that take longest, which must not be left to run alone at the end. A clean checkout has no timings. */
const slowest = [
  "package/installed",
  "chaos/",
  "calls/liveness",
  "limits/workers",
  "engine/fan-out",
  "engine/compute",
  "checkpoints/continue",
  "cli/run",
];

export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => {
      const index = slowest.findIndex((name) => moduleId.includes(`/test/${name}`));
      return index === -1 ? slowest.length : index;
    };
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
