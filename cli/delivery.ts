import type { Delivery } from "../client/answer.js";
import type { Client } from "../client/create-client.js";
import { exitCodes } from "./exit.js";
import { note, oneLine } from "./print.js";
import { printEnvelope } from "./report.js";
import { style } from "./style.js";
import { plural } from "./view/format.js";
import { howToServe } from "./view/status-lines.js";

/** What became of a decision or an event. `done` is the verb for one that was taken, such as "Approved". */
export function deliveryLine(delivery: Delivery, done: string): string {
  switch (delivery.outcome) {
    case "taken": {
      const { step, needed, restarted } = delivery;
      if (needed === undefined) return `${style.green("✓")} ${done} ${style.bold(oneLine(step))}`;
      const why = restarted ? " The value has changed, so the count has started again." : "";
      return `${style.yellow("Counted:")} ${style.bold(oneLine(step))} needs ${plural(needed, "more approval")}.${why}`;
    }
    case "held":
      return `${style.yellow("Held:")} the gate is not open yet, or the run is being upgraded. The run keeps the answer.`;
    case "duplicate":
      return `${style.yellow("Nothing changed:")} ${delivery.reason}`;
    case "refused":
      return `${style.red("Refused:")} ${delivery.reason}`;
    case "queued":
      return `${style.yellow("Queued, and not confirmed:")} ${delivery.reason}.`;
  }
}

export async function reportDelivery(
  client: Client,
  runId: string,
  delivery: Delivery,
  { done, json }: { done: string; json?: boolean },
): Promise<void> {
  note(deliveryLine(delivery, done));
  if (delivery.outcome === "queued") {
    note(`Temporal keeps the answer, and the run's log will say if it is refused. To go on:\n${howToServe(runId)}`);
  }
  if (json) printEnvelope(await client.status(runId));
  if (delivery.outcome === "refused") process.exitCode = exitCodes.usage;
}
