import { loadValue, storeValue } from "../contracts/operations.js";
import { putValue, resolveValue } from "../storage/values.js";
import { type Handler, handle } from "./handler.js";
import { journalHandlers } from "./journal.js";

/** What the interpreter keeps in storage. */
export const valueHandlers: readonly Handler[] = [
  handle(storeValue, (value, { storage }) => putValue(storage, value)),
  handle(loadValue, (wire, { storage }) => resolveValue(storage, wire)),
  ...journalHandlers(),
];
