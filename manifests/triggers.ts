import { cronProblem, timeZoneProblem } from "../contracts/cron.js";
import { anything, byKind, fields, mapping, name, type Rule, refused, string } from "./rules.js";

const checkedBy =
  (problemOf: (text: string) => string | undefined): Rule =>
  (value, at, report) => {
    if (name(value, at, report) === undefined) return undefined;
    const text = (value as string).trim();
    const problem = problemOf(text);
    return problem === undefined ? text : report.error(at, problem);
  };

const cron = checkedBy(cronProblem);
const timezone = checkedBy(timeZoneProblem);

const unserved = (kind: string): Rule =>
  refused(`Perdure has no ${kind} trigger. Start the run from your own handler, with start() of perdure/client`);

export const trigger = byKind({
  manual: fields({ kind: anything }, { label: string }),
  schedule: fields({ kind: anything, cron }, { timezone, input: mapping }),
  webhook: unserved("webhook"),
  event: unserved("event"),
});

export const routines = refused(
  'Perdure does not read AIP-41 routines. Write triggers: [{ kind: schedule, cron: "…" }]',
);
