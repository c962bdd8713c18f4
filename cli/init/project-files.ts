const workflowFile = `import { defineTool, workflow } from "perdure";
import { z } from "zod";

const DAY_MS = 24 * 60 * 60 * 1000;

// All that touches the world belongs in a tool.
export const sendRefund = defineTool({
  id: "payments.refund",
  description: "Pays an order back.",
  inputSchema: z.object({ order: z.string(), dollars: z.number() }),
  idempotent: true,
  // Call your provider here. The key is the same in every attempt, so a retry cannot pay twice.
  execute: async ({ idempotencyKey }) => ({ receipt: \`re_\${idempotencyKey.slice(0, 8)}\` }),
});

export const refund = workflow({
  id: "refund",
  inputSchema: z.object({ order: z.string(), dollars: z.number().positive() }),
})
  .branch("large", {
    cond: (b) => b.input.dollars > 100,
    then: (s) =>
      s.approval("review", {
        prompt: (b) => \`Refund \${b.input.dollars} dollars for order \${b.input.order}?\`,
        timeoutMs: 3 * DAY_MS,
      }),
  })
  .tool("pay", { tool: sendRefund, input: (b) => b.input })
  .returns((b) => ({ receipt: b.steps.pay.receipt, approvedBy: b.steps.review?.who ?? "policy" }));
`;

const testFile = `import { implementTool } from "perdure";
import { testRun } from "perdure/testing";
import { expect, test } from "vitest";
import { refund, sendRefund } from "./refund.js";

const input = { order: "A-1", dollars: 500 };

test("a large refund is paid once someone approves it", async () => {
  const run = await testRun(refund, {
    input,
    stubs: [implementTool(sendRefund, () => ({ receipt: "re_test" }))],
    gates: { review: { approved: true, who: "finance" } },
  });
  expect(run.output).toEqual({ receipt: "re_test", approvedBy: "finance" });
});

test("a large refund that nobody approves in three days is not paid", async () => {
  const run = await testRun(refund, { input, gates: { review: "timeout" } });
  expect(run.error?.code).toBe("approval_rejected");
  expect(run.elapsedMs).toBe(3 * 24 * 60 * 60 * 1000);
  expect(run.callsTo(sendRefund)).toEqual([]);
});
`;

const readme = `# Refunds

A [workflow](workflows/refund.ts) that pays a refund, and waits up to three days for a person to approve a large one.

    npm install
    npm start    # runs it on Temporal, with input.json
    npm test     # tests it with no server, on virtual time

Raise \`dollars\` in \`input.json\` above 100, and the run asks for approval. Stop it there with Ctrl-C: it lives on in
\`.perdure/\`, and \`npx perdure list\` finds it.

    npx perdure dev workflows      # a worker that reloads, the console and Temporal's Web UI
    npx perdure graph workflows    # a Mermaid diagram

\`vendor/\` holds the copy of Perdure that made this project. Commit it. To use another, \`npm install\` its tarball or
its git URL.
`;

const tsconfig = {
  compilerOptions: {
    target: "ES2023",
    module: "Preserve",
    types: ["node"],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
  include: ["workflows"],
};

export const scripts = {
  start: "perdure run workflows --input @input.json",
  test: "vitest run",
  typecheck: "tsc",
};

export interface Dependencies {
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** The text of each file of a new project, by its path. */
export function projectFiles(dependencies: Dependencies): Record<string, string> {
  return {
    "package.json": json({ private: true, type: "module", scripts, ...dependencies }),
    "tsconfig.json": json(tsconfig),
    "workflows/refund.ts": workflowFile,
    "workflows/refund.test.ts": testFile,
    "input.json": json({ order: "A-1", dollars: 25 }),
    "README.md": readme,
    ".gitignore": "node_modules/\ndist/\n.perdure/\n",
  };
}
