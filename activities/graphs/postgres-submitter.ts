import type { GraphOutcome } from "../../contracts/graphs/graph.js";
import type { Abandoned, Marker, Settlement, Submitter } from "../../contracts/graphs/settlement.js";
import { isRecord } from "../../contracts/json.js";
import { callable, checkOptions, name, object, type Rules, required, rule } from "../../contracts/rules.js";
import { encodeValue } from "../../contracts/values.js";

export interface PostgresSubmitterOptions {
  /** A `Pool` of `pg`, or anything else with its `query`. */
  pool: { query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }> };
  /** The application's table, with a row for each submitter, as `name` or `schema.name`. */
  table: string;
  /** Default: `id`, `status` and `graph_cost_usd`. With `error`, `perdure reconcile` writes its reason there. */
  columns?: { id?: string; status?: string; cost?: string; error?: string };
  /**
   * The status that a `Paused` submitter moves to. Default: `Completed`, `Failed` or `Cancelled`, as the graph ended.
   */
  wakeTo?: string;
  /** Called before an outcome is recorded as delivered. After a crash between the two, it is called again. */
  onDeliver?(settlement: Settlement, outcome: GraphOutcome): unknown;
}

const rules: Rules = {
  pool: required(rule("a pool, with query", (value) => isRecord(value) && callable.holds(value.query))),
  table: required(name),
  columns: object({ id: name, status: name, cost: name, error: name }),
  wakeTo: name,
  onDeliver: callable,
};

const identifier = (text: string): string => `"${text.replaceAll('"', '""')}"`;

/**
 * Perdure's table has a row for each graph that has ended. `found_status` is the submitter's status when `wake` ran,
 * and `''` if it had none. `marker` says whether the outcome is to be delivered. `reconciled` is the reason that
 * `perdure reconcile` gave.
 *
 * The lock is held to the end of the statement's transaction: `IF NOT EXISTS` alone fails when two workers race.
 */
const SET_UP = `
  SELECT pg_advisory_xact_lock(hashtext('perdure_settlements_v1'));
  CREATE TABLE IF NOT EXISTS perdure_settlements_v1 (
    idempotency_key text PRIMARY KEY, submitter_table text NOT NULL, submitter_id text NOT NULL, graph_id text NOT NULL,
    status text NOT NULL, continuation text NOT NULL, cost_usd numeric NOT NULL, settled_at timestamptz NOT NULL,
    found_status text, marker text, outcome json, delivered_at timestamptz, reconciled text);
  CREATE INDEX IF NOT EXISTS perdure_settlements_v1_submitter ON perdure_settlements_v1 (submitter_table, submitter_id)`;

const statusAfter = { succeeded: "Completed", failed: "Failed", cancelled: "Cancelled" };

/**
 * Returns a store whose submitters are the rows of a PostgreSQL table. A submitter is the application's record that has
 * started a graph. The application sets it from `Running` to `Paused` once it has submitted, and a quick graph may end
 * before that. `workflows/graphs/settle.ts` then calls `readStatus`, `assignCost`, `wake`, `claim` and `deliver`, in
 * that order, and may repeat any of them. What has been done is kept in a table of Perdure's own, where the application
 * cannot overwrite it by saving a whole row.
 */
export function postgresSubmitter(options: PostgresSubmitterOptions): Required<Submitter> {
  checkOptions("postgresSubmitter's options", options ?? {}, rules);
  const { pool, columns = {}, wakeTo, onDeliver } = options;
  const table = options.table.split(".").map(identifier).join(".");
  const idColumn = identifier(columns.id ?? "id");
  const statusColumn = identifier(columns.status ?? "status");
  const costColumn = identifier(columns.cost ?? "graph_cost_usd");

  let ready = false;
  async function query(text: string, ...values: unknown[]): Promise<Record<string, unknown>[]> {
    // A role that may not create tables can still use one that was made for it.
    if (!ready && !(await pool.query("SELECT to_regclass('perdure_settlements_v1') AS t")).rows[0]?.t)
      await pool.query(SET_UP);
    ready = true;
    return (await pool.query(text, values)).rows;
  }

  // The last settlement of each submitter that has this status. One that has a later settlement went on to submit
  // another graph.
  const lastOf = (status: string): string => `
    FROM perdure_settlements_v1 s JOIN ${table} t ON t.${idColumn}::text = s.submitter_id
    WHERE s.submitter_table = $1 AND s.reconciled IS NULL AND t.${statusColumn} = '${status}'
      AND NOT EXISTS (SELECT FROM perdure_settlements_v1 later WHERE later.submitter_table = $1
        AND later.submitter_id = s.submitter_id AND later.settled_at > s.settled_at)`;
  // It was still `Running` when its graph stopped waiting, and is so now: it probably died before it paused.
  const abandoned = `${lastOf("Running")} AND s.found_status = 'Running'`;
  const leftPaused = `${lastOf("Paused")} AND s.found_status IS NOT NULL`;
  const sum = "(SELECT sum(cost_usd) FROM perdure_settlements_v1 WHERE submitter_table = $1 AND submitter_id = $2)";

  async function list(from: string): Promise<Abandoned[]> {
    const rows = await query(`SELECT s.submitter_id, s.graph_id, s.settled_at ${from} ORDER BY 3, 1`, options.table);
    return rows.map((row) => ({
      submitterId: String(row.submitter_id),
      graphId: String(row.graph_id),
      settledAt: new Date(row.settled_at as Date).toISOString(),
    }));
  }

  return {
    async readStatus({ submitterId }) {
      const { rows } = await pool.query(`SELECT ${statusColumn} AS status FROM ${table} WHERE ${idColumn} = $1`, [
        submitterId,
      ]);
      return rows[0]?.status as string | undefined;
    },

    async assignCost({ idempotencyKey, submitterId, graphId, status, continuation, costUsd, settledAt }) {
      await query(
        "INSERT INTO perdure_settlements_v1 VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
        ...[idempotencyKey, options.table, submitterId, graphId, status, continuation, costUsd, settledAt],
      );
      // Two graphs of one submitter may settle at once, and the older sum may be written last. So each reads the sum
      // again after writing it, until it has not changed.
      for (let written: unknown; ; ) {
        const [{ total } = {}] = await query(`SELECT ${sum}::text AS total`, options.table, submitterId);
        if (total === written) return;
        await query(`UPDATE ${table} SET ${costColumn} = $2 WHERE ${idColumn} = $1`, submitterId, total);
        written = total;
      }
    },

    // One statement records the submitter's status and wakes it, and only if no status was recorded yet. So a repeated
    // call does not wake a row that has since paused again, for another graph.
    async wake({ idempotencyKey, submitterId, status: ended }) {
      await query(
        `WITH found AS (SELECT ${statusColumn}::text AS status FROM ${table} WHERE ${idColumn} = $2 FOR UPDATE),
         noted AS (UPDATE perdure_settlements_v1 SET found_status = coalesce((SELECT status FROM found), '')
           WHERE idempotency_key = $1 AND found_status IS NULL RETURNING found_status)
         UPDATE ${table} SET ${statusColumn} = $3 WHERE ${idColumn} = $2 AND (SELECT found_status FROM noted) = 'Paused'`,
        ...[idempotencyKey, submitterId, wakeTo ?? statusAfter[ended]],
      );
    },

    async claim({ idempotencyKey }, marker) {
      const claim = "UPDATE perdure_settlements_v1 SET marker = coalesce(marker, $2) WHERE idempotency_key = $1";
      return (await query(`${claim} RETURNING marker`, idempotencyKey, marker))[0]?.marker as Marker;
    },

    async deliver(settlement, outcome) {
      const key = settlement.idempotencyKey;
      const due = "WHERE idempotency_key = $1 AND delivered_at IS NULL";
      if ((await query(`SELECT FROM perdure_settlements_v1 ${due}`, key)).length === 0) return;
      await onDeliver?.(settlement, outcome);
      const json = JSON.stringify(encodeValue(outcome).wire);
      await query(`UPDATE perdure_settlements_v1 SET outcome = $2, delivered_at = now() ${due}`, key, json);
    },

    async isSettled({ idempotencyKey }) {
      const claimed = "SELECT FROM perdure_settlements_v1 WHERE idempotency_key = $1 AND marker IS NOT NULL";
      return (await query(claimed, idempotencyKey)).length > 0;
    },

    listAbandoned: () => list(abandoned),
    listLeftPaused: () => list(leftPaused),

    async wakeAgain({ submitterId, graphId }, reason) {
      // A submitter that goes on after its waking may pause for reasons of its own. So it is woken again only if it
      // parked late, or has lost its cost, which shows a stale save.
      const stale = `AND (s.found_status = 'Running' OR t.${costColumn} IS NULL OR ${sum} - t.${costColumn} >= 0.01)`;
      const due = `${leftPaused} AND s.submitter_id = $2 AND s.graph_id = $3 ${wakeTo === undefined ? "" : stale}`;
      const [found] = await query(`SELECT s.status, ${sum}::text AS total ${due}`, options.table, submitterId, graphId);
      if (found === undefined) return false;
      const rows = await query(
        `WITH due AS (SELECT s.idempotency_key ${due}),
         woken AS (UPDATE ${table} SET ${statusColumn} = $6, ${costColumn} = $7
           WHERE ${idColumn} = $4 AND ${statusColumn} = 'Paused' AND EXISTS (SELECT FROM due) RETURNING 1)
         UPDATE perdure_settlements_v1 SET reconciled = $5
         WHERE idempotency_key IN (SELECT idempotency_key FROM due) AND EXISTS (SELECT FROM woken) RETURNING 1`,
        ...[options.table, submitterId, graphId, submitterId, reason],
        ...[wakeTo ?? statusAfter[found.status as Settlement["status"]], found.total],
      );
      return rows.length > 0;
    },

    async failAbandoned({ submitterId, graphId }, reason) {
      const error = columns.error === undefined ? "" : `, ${identifier(columns.error)} = $5::text`;
      const rows = await query(
        `WITH due AS (SELECT s.idempotency_key ${abandoned} AND s.submitter_id = $2 AND s.graph_id = $3),
         failed AS (UPDATE ${table} SET ${statusColumn} = 'Failed'${error}
           WHERE ${idColumn} = $4 AND ${statusColumn} = 'Running' AND EXISTS (SELECT FROM due) RETURNING 1)
         UPDATE perdure_settlements_v1 SET reconciled = $5::text
         WHERE idempotency_key IN (SELECT idempotency_key FROM due) AND EXISTS (SELECT FROM failed) RETURNING 1`,
        // The id is given twice, since `$2` is compared as text, and `$4` as the id column's own type.
        ...[options.table, submitterId, graphId, submitterId, reason],
      );
      return rows.length > 0;
    },
  };
}
