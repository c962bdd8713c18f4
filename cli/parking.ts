import type { ClientContext } from "../client/context.js";
import { isAtRest } from "../client/is-at-rest.js";
import type { Envelope } from "../contracts/envelope.js";
import { gateKey } from "./gate-questions.js";

/** Longer than a child takes to report to its root. */
const SETTLE_MS = 600;
/** A gate that times out within this is waited for. */
const SOON_MS = 5000;

/** Tells when a run is parked: it has gates open, and nothing else will happen until one is answered. */
export class Parking {
  private rest?: { gates: string; since: number };

  constructor(private readonly context: ClientContext) {}

  async isParked(envelope: Envelope): Promise<boolean> {
    const gates = envelope.metadata.pending?.map(gateKey).join("\n") ?? "";
    if (gates === "" || !seemsParked(envelope) || !(await isAtRest(this.context, envelope.run_id).catch(() => false))) {
      this.rest = undefined;
      return false;
    }
    if (this.rest?.gates !== gates) this.rest = { gates, since: Date.now() };
    return Date.now() - this.rest.since >= SETTLE_MS;
  }
}

function seemsParked({ status, metadata: { pending = [], parked } }: Envelope): boolean {
  const endsSoon = pending.some(
    ({ deadline }) => deadline !== undefined && Date.parse(deadline) - Date.now() < SOON_MS,
  );
  return status !== "cancelling" && parked === true && !endsSoon;
}
