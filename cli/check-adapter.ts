import { RunError } from "../contracts/errors.js";
import { loadConfig } from "../worker/config.js";
import { isPricedModel, probeAdapter } from "../worker/probe-adapter.js";
import { exitCodes, UsageError } from "./exit.js";
import { note, oneLine, print } from "./print.js";
import { style } from "./style.js";
import { dollars, elapsed, facts, spending } from "./view/format.js";

/** Makes a few small calls of a model, and prints how each went. `cap` applies where `maxCost` is not given. */
export async function checkAdapter(
  adapter: string,
  { maxCost, cap }: { maxCost?: number; cap: number },
): Promise<void> {
  const config = await loadConfig();
  const priced = await isPricedModel(adapter, config).catch((error) =>
    Promise.reject(RunError.is(error) ? new UsageError(error.reason) : error),
  );
  const unpriced = `"${adapter}" has no price under "prices" in perdure.config.ts`;
  if (!priced && maxCost !== undefined) throw new UsageError(`--max-cost cannot be kept: ${unpriced}.`);
  const maxTotalCostUsd = priced ? (maxCost ?? cap) : undefined;
  if (maxTotalCostUsd !== undefined) note(`Calling ${adapter}, for at most $${maxTotalCostUsd}.`);
  else note(`${style.yellow("warning:")} ${unpriced}, so only their small output limits bound these calls.`);

  let [spent, failed] = [0, false];
  for await (const { name, problem, envelope } of probeAdapter({ adapter, config, maxTotalCostUsd })) {
    const verdict = problem === undefined ? style.green("ok    ") : style.red("failed");
    const usage = spending(envelope) || (problem === undefined && "no usage was reported");
    print(`${verdict}  ${name.padEnd(13)}  ${style.dim(facts(elapsed(envelope.timestamps), usage))}`);
    if (problem !== undefined) print(`        ${oneLine(problem)}`);
    if (envelope.error.code === "budget_exceeded") note("        Raise the cap with --max-cost.");
    spent += envelope.metadata.cost_usd ?? 0;
    failed ||= problem !== undefined;
  }
  if (priced) note(`Spent ${dollars(spent)}.`);
  if (failed) process.exitCode = exitCodes.failed;
}
