import {
  allHandlersFinished,
  condition,
  defineQuery,
  defineUpdate,
  getExternalWorkflowHandle,
  scheduleLocalActivity,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { Invocation } from "../../contracts/operations.js";
import {
  type Claim,
  findAbandoned,
  type GrantMessage,
  semaphoreWire,
  withClaim,
  withGrants,
} from "../../contracts/semaphore.js";
import { internalWire } from "../../contracts/wire.js";
import { continueOnCurrentVersion, isDueToContinue } from "./shared-workflow.js";

/** How often the holders are checked for one that was terminated. That is urgent only while others wait. */
const CHECK_MS = { contended: 10_000, quiet: 3_600_000 };

const holds = ({ grantedAt }: Claim): boolean => grantedAt !== undefined;

async function abandonedAmong(holders: Claim[]): Promise<string[]> {
  const invocation: Invocation = { v: 1, op: findAbandoned.name, request: holders };
  const options = { startToCloseTimeout: CHECK_MS.contended, retry: { maximumAttempts: 1 } };
  // What cannot be found out now is left to the next check.
  return scheduleLocalActivity<string[]>(invocation.op, [invocation], options).catch(() => []);
}

/** Holds the claims on one key. The first claim starts it, and it ends with the last release. */
export async function semaphoreWorkflow(key: string, claims: Claim[] = []): Promise<void> {
  let turns = 0;
  let signals = 0;
  let checks = 0;
  let checkedAt = Date.now();

  /** A workflow that cannot be told has closed. One that no longer wants the permit answers with a release. */
  function tell({ ticket, workflow, grantedAt }: Claim): void {
    if (workflow === undefined || grantedAt === undefined) return;
    const message: GrantMessage = { type: "granted", key, ticket, at: grantedAt };
    signals++;
    void getExternalWorkflowHandle(workflow.workflowId, workflow.runId)
      .signal(internalWire.message, [message])
      .catch(() => remove([ticket]))
      .finally(() => signals--);
  }

  /** The claim with the ticket `asking` learns of its grant from the update's result. */
  function change(changed: Claim[], asking?: string): void {
    turns++;
    claims = withGrants(changed, Date.now());
    for (const claim of claims.filter((each, index) => each !== changed[index])) {
      [checks, checkedAt] = [0, Date.now()];
      if (claim.ticket !== asking) tell(claim);
    }
  }

  function remove(tickets: string[]): void {
    change(claims.filter(({ ticket }) => !tickets.includes(ticket)));
  }

  setHandler(defineQuery<Claim[]>(semaphoreWire.claims), () => claims);
  setHandler(defineUpdate<void, [string]>(semaphoreWire.release), (ticket) => remove([ticket]));
  setHandler(defineUpdate<number | null, [Claim]>(semaphoreWire.claim), (claim) => {
    change(withClaim(claims, claim), claim.ticket);
    return claims.find(({ ticket }) => ticket === claim.ticket)?.grantedAt ?? null;
  });

  const isNew = (): boolean => turns === 0 && workflowInfo().continuedFromExecutionRunId === undefined;
  const isOver = (): boolean => !isNew() && (claims.length === 0 || isDueToContinue(turns));
  const interval = (): number => (claims.every(holds) ? CHECK_MS.quiet : CHECK_MS.contended);

  while (!isOver()) {
    const ms = interval();
    if (await condition(() => isOver() || interval() < ms, Math.max(1, checkedAt + ms - Date.now()))) continue;
    if (Date.now() < checkedAt + interval()) continue;
    checkedAt = Date.now();
    remove(await abandonedAmong(claims.filter(holds)));
    // A paused worker may deliver a claim after its release. Reminders find that, and are rare, to spare a holder's history.
    if (!claims.every(holds) && ++checks > 1 && Number.isInteger(Math.log2(checks))) claims.forEach(tell);
  }
  await condition(() => signals === 0 && allHandlersFinished());
  if (claims.length > 0) await continueOnCurrentVersion(key, claims);
}
