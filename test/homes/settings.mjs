// What the script that records a home and the test that opens one must agree on.
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The key is made up, and guards nothing but these fixtures. */
const ENCRYPTION_KEYS = `kept:${Buffer.from("a made-up key for the kept homes").toString("base64")}`;

/** A thousand tokens of output cost ten cents. */
export const config = { prices: { "anthropic/scripted": { input: 0, output: 100 } } };

/** The variables of every process that uses the project in `folder`. */
export const variablesOf = (folder) => ({
  PERDURE_HOME: join(folder, "home"),
  PERDURE_ENCRYPTION_KEYS: ENCRYPTION_KEYS,
  CALL_LOG: join(folder, "calls.jsonl"),
});

/** Returns the calls that the tools have logged, in order. */
export const callsIn = (folder) =>
  readFileSync(variablesOf(folder).CALL_LOG, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
