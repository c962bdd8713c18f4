import type { Command } from "commander";
import { messageOf } from "../../contracts/errors.js";
import type { Submitter } from "../../contracts/graphs/settlement.js";
import { listChoices } from "../../contracts/text.js";
import { UsageError } from "../exit.js";
import { note, oneLine, print, printJson, reserveStdout } from "../print.js";
import { style } from "../style.js";
import { table } from "../table.js";
import { localTime } from "../view/format.js";

interface Finding {
  store: string;
  submitter_id: string;
  graph_id: string;
  settled_at: string;
  reason: string;
  failed: boolean;
}

async function* reconcileStore(store: string, submitter: Submitter, apply: boolean): AsyncGenerator<Finding> {
  if (submitter.listAbandoned === undefined || (apply && submitter.failAbandoned === undefined)) {
    throw new Error(`it has no ${submitter.listAbandoned ? "failAbandoned" : "listAbandoned"}`);
  }
  for (const abandoned of await submitter.listAbandoned()) {
    const { submitterId, graphId, settledAt } = abandoned;
    const reason = `abandoned in Running: its graph "${graphId}" ended at ${settledAt}, and it never parked`;
    const failed = apply && (await submitter.failAbandoned?.(abandoned, reason)) === true;
    yield { store, submitter_id: submitterId, graph_id: graphId, settled_at: settledAt, reason, failed };
  }
}

async function chooseStores(only: string | undefined): Promise<[string, Submitter][]> {
  const { loadConfig } = await import("../../worker/config.js");
  const { submitters = {} } = await loadConfig();
  const chosen = Object.entries(submitters).filter(([name]) => only === undefined || name === only);
  if (chosen.length > 0) return chosen;
  throw new UsageError(
    only === undefined
      ? 'there are no stores to reconcile. List them under "submitters" in perdure.config.ts.'
      : `there is no store ${JSON.stringify(only)}. Stores: ${listChoices(Object.keys(submitters))}.`,
  );
}

function printFindings(findings: Finding[], apply: boolean): void {
  const heading = ["STORE", "SUBMITTER", "GRAPH", "SETTLED", "STATUS"].map(style.dim);
  const rows = findings.map(({ store, submitter_id, graph_id, settled_at, failed }) => {
    return [store, submitter_id, graph_id, localTime(settled_at), failed ? "Failed" : apply ? "moved on" : "Running"];
  });
  print(table([heading, ...rows]).join("\n"));
  note(`Each had not parked when its graph gave up waiting.${apply ? "" : " Add --apply to fail them."}`);
}

export default function reconcile(command: Command): void {
  command
    .summary("find submitters that were abandoned in Running")
    .description("List the submitters, in the config's stores, that are still Running after their graph has settled.")
    .option("--apply", "fail them, and record why")
    .option("--store <name>", "only this store")
    .option("--json", "print only the list on stdout")
    .action(async ({ apply = false, store: only, json }) => {
      reserveStdout();
      const findings: Finding[] = [];
      for (const [store, submitter] of await chooseStores(only)) {
        try {
          for await (const finding of reconcileStore(store, submitter, apply)) findings.push(finding);
        } catch (error) {
          // One store that is down must not hide what was done in the others.
          note(oneLine(`The store "${store}" could not be reconciled: ${messageOf(error)}`));
          process.exitCode = 1;
        }
      }
      if (json) printJson(findings);
      else if (findings.length > 0) printFindings(findings, apply);
      else if (!process.exitCode) note("No submitter is abandoned.");
    });
}
