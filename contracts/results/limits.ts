const KiB = 1024;
const MiB = 1024 * KiB;

/** `docs/results.md` states each one. */
export const resultLimits = {
  /** Entries in each list of an IR. */
  entries: 1_000,
  pathLength: 1_024,
  /** A larger file is hashed, but not searched for quotes. */
  searchedBytes: 16 * MiB,
  /** What one check reads in all. */
  readBytes: 1024 * MiB,
  standardBytes: 128 * KiB,
  /** Errors that a repair turn, or a failure, spells out. */
  listedErrors: 100,
  /** `REQUEST_INPUT` replies in one step. */
  questions: 50,
} as const;
