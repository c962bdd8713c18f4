// Answers a question from a folder of documents. A lead agent divides the question, researchers read side by side, and
// the lead saves its report once a person has approved it. All of them spend from the run's one cap. It needs a key, or a
// local model: {"adapter": "openai-compatible/qwen3"}, with OPENAI_COMPATIBLE_BASE_URL set.
//
//   npm install --global @modelcontextprotocol/server-filesystem
//   export ANTHROPIC_API_KEY=… RESEARCH_FOLDER=$PWD/docs
//   perdure run examples/research-agent/workflow.ts --input '{"question": "What happens when a worker dies?"}' --max-cost 1
import { workflow } from "perdure";
import { mcpDriver } from "perdure/drivers";
import { z } from "zod";

const library = mcpDriver({
  id: "library",
  server: { command: "mcp-server-filesystem", args: [{ env: "RESEARCH_FOLDER" }] },
});

const findings = z.object({
  findings: z.array(z.object({ claim: z.string(), file: z.string(), quote: z.string() })),
  gaps: z.array(z.string()).describe("What the documents do not say"),
});

/** A sub-agent is a workflow of one agent step. The files that it reads fill its own context, and not the lead's. */
const researcher = (adapter: string) =>
  workflow({
    id: "researcher",
    description: "Reads the documents to answer one narrow question, and returns findings with quotes.",
    inputSchema: z.object({ question: z.string().describe("It must make sense by itself") }),
    timeoutMs: 600_000, // The lead is told of a researcher that fails or runs out of time, and goes on without it.
  })
    .agent("read", {
      adapter,
      system: "Answer from the documents alone, and quote them. Begin by listing the allowed directories.",
      prompt: (b) => b.input.question,
      tools: [{ mcp: library, only: ["list_allowed_directories", "directory_tree", "search_files", "read_text_file"] }],
      toolConcurrency: 4,
      compact: true,
      maxOutputTokens: 2_000, // Each call reserves its worst case, so a low limit lets more of them run under the cap.
      outputSchema: findings,
    })
    .returns((b) => b.steps.read.output);

const inputSchema = z.strictObject({
  question: z.string().min(1),
  adapter: z.string().min(1).default("anthropic/claude-sonnet-5-5"),
});

export const research = workflow({ id: "research", description: "Answers a question from documents.", inputSchema })
  .agent("lead", {
    adapter: (b) => b.input.adapter,
    system:
      "You lead a piece of research. Divide the question into at most five narrow ones, and give them all to " +
      "researchers in one reply. Then save a report as report.md, naming the file behind each claim and saying what " +
      "is still unknown. End with the answer in a few sentences.",
    prompt: (b) => b.input.question,
    tools: (b) => [
      { workflow: researcher(b.input.adapter) },
      { mcp: library, only: ["write_file"], approval: "on-mutate" },
    ],
    toolConcurrency: 5,
    details: true,
  })
  .returns(({ steps: { lead } }) => ({
    answer: lead.text,
    // What the run did is taken from its calls, and not from what the model says of them.
    saved: lead.toolCalls.some(({ tool, error }) => tool === "write_file" && error === undefined),
    unanswered: lead.toolCalls.filter(({ tool, error }) => tool === "researcher" && error).map(({ input }) => input),
  }));
