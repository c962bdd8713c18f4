// An agent plans how to answer a question from a folder of notes, its plan runs as a graph, and a last agent reports,
// with quotes that Perdure checks against the notes.
//
//   ANTHROPIC_API_KEY=… perdure run examples/plan-and-report/workflow.ts --max-cost 1 \
//     --input '{ "question": "How do runs survive a deploy?", "folder": "docs" }'
import { type GraphTask, TaskGraph, workflow } from "perdure";
import { z } from "zod";
import { listNotes, readNote } from "./notes.driver.js";

const adapter = "anthropic/claude-sonnet-5-5";
const maxTasks = 40;

const planning = `Plan how to answer the question, as a graph of at most ${maxTasks} tasks. Tasks that do not depend on each
other run at once. There are two kinds:
- { "kind": "tool", "tool": "${readNote.id}", "input": { "file": "<name>" } } reads a note.
- { "kind": "agent", "adapter": "${adapter}", "prompt": "…" } is shown the results of the tasks that it depends on.`;

/** The folder is the user's choice, and never the planner's. */
function confined(task: GraphTask, folder: string): GraphTask {
  if (task.kind !== "tool") return task;
  return { ...task, input: { ...Object(task.input), folder: { kind: "literal", value: folder } } };
}

export const planAndReport = workflow({
  id: "plan-and-report",
  inputSchema: z.object({ question: z.string().min(1), folder: z.string().default(".") }),
})
  .tool("notes", { tool: listNotes, input: (b) => ({ folder: b.input.folder }) })
  .agent("plan", {
    adapter,
    system: planning,
    prompt: (b) => `Question: ${b.input.question}\n\nNotes: ${JSON.stringify(b.steps.notes)}`,
    outputSchema: TaskGraph,
  })
  .graph("research", {
    graph: ({ input, steps }) => ({
      ...steps.plan.output,
      tasks: steps.plan.output.tasks.map((task) => confined(task, input.folder)),
      continuation: "message",
    }),
    tools: [readNote],
    adapters: [adapter],
    concurrency: 8,
    maxTasks,
  })
  .agent("report", {
    adapter,
    cwd: (b) => b.input.folder,
    prompt: (b) =>
      `Answer this question, and cite the notes by file name with exact quotes: ${b.input.question}\n\n` +
      `What the research found, as JSON:\n${JSON.stringify(b.steps.research.tasks)}`,
    result: true,
  })
  .returns(({ steps: { report, research } }) => ({
    answer: report.body,
    findings: report.findings,
    research: research.status,
  }));
