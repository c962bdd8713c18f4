/** The source of a workflow of `count` top-level steps, of mixed kinds, each of which reads the one before. */
export function longWorkflow(count: number): string {
  const kinds = [
    (id: string, n: string) => `.tool("${id}", { ...double, input: (b) => ({ n: ${n} }) })`,
    (id: string, n: string) => `.transform("${id}", (b) => ({ doubled: ${n} }))`,
    (id: string, n: string) =>
      `.branch("${id}", { cond: (b) => ${n} > 1, then: (s) => s.transform("${id}a", (b) => ({ doubled: ${n} })),
        otherwise: (s) => s.tool("${id}b", { ...double, input: (b) => ({ n: ${n} }) }) })`,
    (id: string, n: string) =>
      `.tool("${id}", { ...double, input: (b) => ({ n: ${n} }) })
       .catch((s) => s.transform("${id}c", (b) => ({ doubled: b.error.code.length })))`,
    (id: string, n: string) =>
      `.group("${id}", (s) => s
        .map("${id}m", { over: (b) => [${n}], body: (s, n) => s.tool("one", { ...double, input: () => ({ n }) }) })
        .transform("${id}t", (b) => ({ doubled: b.steps.${id}m.length })))`,
  ];
  const steps = Array.from({ length: count }, (_, i) =>
    kinds[i % kinds.length]!(`s${i}`, i === 0 ? "b.input.n" : `b.steps.s${i - 1}.doubled`),
  );
  return `import { workflow } from "perdure";
import { double, header } from "./fixtures.js";
export const long = workflow(header)\n${steps.join("\n")}
  .returns((b) => {
    // @ts-expect-error: an output is still no \`any\` after so many steps.
    b.steps.s${count - 1}.doubled satisfies string;
    return b.steps.s0.doubled;
  });`;
}
