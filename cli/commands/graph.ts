import type { Command } from "commander";
import { listChoices } from "../../contracts/text.js";
import { withClient } from "../connect.js";
import { type Definition, drawRun, drawWorkflow } from "../diagram/index.js";
import { UsageError } from "../exit.js";
import { note, print, reserveStdout } from "../print.js";

/** Mermaid's defaults, past which it draws nothing. */
const mermaidLimits = { maxTextSize: 50_000, maxEdges: 500 };

export default function graph(command: Command): void {
  command
    .summary("draw a workflow or a run")
    .description("Print a Mermaid diagram of a workflow, or of a run with each step's status.")
    .argument("[paths...]", "files or folders that export the workflow")
    .option("-w, --workflow <id>", "the workflow to draw, when the files export several")
    .option("--run <id>", "the run to draw; with paths, the steps that it has not reached are drawn too")
    .action(async (paths, { workflow, run }) => {
      reserveStdout();
      const diagram = await draw(paths, workflow, run);
      print(diagram);
      const arrows = diagram.match(/^ {2}n\d+ -/gm)?.length ?? 0;
      if (diagram.length > mermaidLimits.maxTextSize || arrows > mermaidLimits.maxEdges) {
        note(`To render this, set Mermaid's maxTextSize to at least ${diagram.length} and maxEdges to ${arrows}.`);
      }
    });
}

async function draw(paths: string[], workflow?: string, run?: string): Promise<string> {
  if (paths.length === 0 && run === undefined) {
    throw new UsageError("name the files that export a workflow, or a run with --run <id>");
  }
  const workflows = paths.length === 0 ? undefined : await load(paths);
  if (run === undefined) return drawWorkflow(choose(workflows ?? [], workflow));

  const envelope = await withClient(({ client }) => client.status(run));
  const its = envelope.provenance.workflow_id;
  if (workflow !== undefined && its !== undefined && workflow !== its) {
    throw new UsageError(`${JSON.stringify(run)} is a run of ${JSON.stringify(its)}: leave out --workflow`);
  }
  if (envelope.status === "stalled") note("No worker serves this run, so its steps cannot be read. Start one.");
  const omitted = envelope.metadata.omitted?.steps;
  if (omitted) note(`The run's envelope leaves out ${omitted} steps, so the diagram lacks their status.`);
  return drawRun(envelope, workflows && choose(workflows, its ?? workflow));
}

async function load(paths: string[]): Promise<Definition[]> {
  const { loadProject } = await import("../../worker/project/load-project.js");
  const { workflows, manifests } = await loadProject(paths);
  return workflows.map(({ workflow }) => ({
    workflow,
    manifest: manifests.manifests.find(({ id }) => id === workflow.id),
  }));
}

function choose(all: readonly Definition[], asked: string | undefined): Definition {
  const [only, ...others] = asked === undefined ? all : all.filter(({ workflow }) => workflow.id === asked);
  if (only !== undefined && others.length === 0) return only;
  const missing = `there is no workflow${asked === undefined ? "" : ` ${JSON.stringify(asked)}`}`;
  const problem = only === undefined ? missing : "choose a workflow with --workflow";
  throw new UsageError(`${problem}. These files export: ${listChoices(all.map(({ workflow }) => workflow.id))}`);
}
