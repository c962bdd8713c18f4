// What the Web UI and `temporal workflow metadata` say of each signal, query and update.
import { wire } from "../../contracts/wire.js";

const publicDescriptions: Record<string, string> = {
  [wire.result]: "Returns the run's envelope: its status, steps, open gates, cost and output.",
  [wire.approve]: 'Decides an approval, as in { "approved": true, "step": "review", "who": "ann" }.',
  [wire.resume]: 'Sends an event to a suspended step, as in { "event": "paid", "payload": 42 }.',
  [wire.pause]: "Has the run start no new step. It takes no argument.",
  [wire.unpause]: "Lets a paused run go on. It takes no argument.",
  [wire.answer]:
    "Takes the argument of the signal approve or resume, and returns a receipt that says what became of it.",
};

/** The options of a handler that only Perdure's own clients and workflows should call. */
export const INTERNAL = { description: "Perdure's own. Do not call it yourself." };

/** Returns the options of the handler with this name. */
export function described(name: string): { description: string } {
  const description = publicDescriptions[name];
  return description === undefined ? INTERNAL : { description };
}
