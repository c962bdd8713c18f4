import type { Command } from "commander";
import type { Transcript } from "../../client/transcripts/transcript.js";
import { withClient } from "../connect.js";
import { note, oneLine, print, printJson } from "../print.js";
import { transcriptLines } from "../view/transcript-lines.js";

export default function transcript(command: Command): void {
  command
    .summary("show what a run's agents were asked, and what they said")
    .description("Show the conversation of each of a run's agent steps, with each reply's adapter, tokens and cost.")
    .argument("<run>", "the run's id")
    .option("--step <path>", "only this agent step")
    .option("--full", "do not shorten tools' inputs and results")
    .option("--json", "print only the step's transcript on stdout, or without --step, each by its path")
    .action((runId, { step, full, json }) =>
      withClient(async ({ client, context }) => {
        const show = (path: string, each: Transcript): void => print(transcriptLines(path, each, full).join("\n"));
        if (step !== undefined) {
          const found = await client.transcript(runId, step);
          return json ? printJson(found) : show(step, found);
        }
        const { allTranscripts } = await import("../../client/transcripts/read-transcripts.js");
        const all: [string, Transcript][] = [];
        let shown = 0;
        await context.call(async () => {
          for await (const entry of allTranscripts(context, runId)) {
            if (json) all.push(entry);
            else {
              if (shown++ > 0) print();
              show(...entry);
            }
          }
        });
        if (json) printJson(Object.fromEntries(all));
        else if (shown === 0) note(`No agent step of ${oneLine(runId)} has called a model.`);
      }),
    );
}
