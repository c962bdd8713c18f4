import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { projectFiles } from "../../cli/init/project-files.js";
import { compile, type Diagnostic } from "../support/compile.js";
import { pages, root } from "./pages.js";

/** Each TypeScript block that is not marked `fragment`, with the line of its opening fence. Those of a page that have a `file=` may import each other. */
function samplesOf(markdown: string) {
  const blocks = markdown.matchAll(/^ *(`{3,})(.*)\n([\s\S]*?)^ *\1\s*$/gm);
  return [...blocks]
    .filter(([, , info]) => /^(tsx?|typescript)\b/.test(info!) && !/\bfragment\b/.test(info!))
    .map((block) => ({
      code: block[3]!,
      name: /file=(\S+)/.exec(block[2]!)?.[1],
      fence: markdown.slice(0, block.index).split("\n").length,
    }));
}

const samples = pages.flatMap((page) =>
  samplesOf(readFileSync(new URL(page, root), "utf8")).map((sample) => ({
    ...sample,
    page,
    file: sample.name ? `${page}/${sample.name}` : `${page}-${sample.fence}/sample.ts`,
  })),
);

const newProject = projectFiles({ dependencies: {}, devDependencies: {} });

let diagnostics: Diagnostic[];
beforeAll(() => {
  diagnostics = compile(
    {
      ...Object.fromEntries(samples.map(({ file, code }) => [file, code])),
      ...Object.fromEntries(Object.entries(newProject).map(([name, text]) => [`docs/tutorial.md/${name}`, text])),
      "wrong.ts": 'import { workflow } from "perdure"; workflow({ id: 1 });',
    },
    { jsx: "react-jsx" },
  );
}, 120_000);

test.each(pages)("every sample in %s compiles against the built package", (page) => {
  const errors = samples
    .filter((sample) => sample.page === page)
    .flatMap(({ file, fence }) =>
      diagnostics
        .filter((found) => found.file === file)
        .map(({ line, message }) => `${page}:${fence + line} ${message}`),
    );
  expect(errors).toEqual([]);
});

// One syntax error anywhere stops tsc before it checks any type, which would let every other page pass.
test("the samples are found, and their types are checked", () => {
  expect(samples.length).toBeGreaterThan(3);
  expect(diagnostics).toContainEqual(expect.objectContaining({ file: "wrong.ts" }));
});
