import { defineConfig, postgresSubmitter } from "perdure/worker";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.TEST_POSTGRES });

const jobs = postgresSubmitter({
  pool,
  table: "jobs",
  columns: { error: "error" },
  onDeliver: ({ submitterId, idempotencyKey }) =>
    pool.query("INSERT INTO inbox VALUES ($1, $2)", [submitterId, idempotencyKey]),
});

/** For the submitter "stalls after <method>", that method does its work and never returns. */
const stalling = Object.entries(jobs).map(([method, call]: [string, any]) => [
  method,
  async (settlement: any, ...rest: unknown[]) => {
    const result = await call(settlement, ...rest);
    if (settlement.submitterId !== `stalls after ${method}`) return result;
    console.log(settlement.submitterId);
    return new Promise(() => {});
  },
]);

export default defineConfig({
  submitters: { jobs: process.env.TEST_STALL ? Object.fromEntries(stalling) : jobs },
  prices: { "anthropic/claude-sonnet-5-5": { input: 0, output: 100 } },
});
