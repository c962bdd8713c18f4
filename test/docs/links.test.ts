import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pages, root } from "./pages.js";

const proseOf = (page: URL) => readFileSync(page, "utf8").replace(/^ *(`{3,})[\s\S]*?^ *\1\s*$/gm, "");

/** As GitHub makes them of headings. */
const anchorsOf = (page: URL) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(
    ([, heading]) =>
      `#${heading!
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-")}`,
  );

const linksOf = (page: string) =>
  [...proseOf(new URL(page, root)).matchAll(/\]\(([^)\s]+)\)/g)]
    .map(([, link]) => link!)
    .filter((link) => !/^[a-z]+:/.test(link));

function resolves(link: string, page: string) {
  const target = new URL(link, new URL(page, root));
  return existsSync(target) && (target.hash === "" || anchorsOf(target).includes(target.hash));
}

test.each(pages)("every relative link and anchor in %s resolves", (page) => {
  expect(linksOf(page).filter((link) => !resolves(link, page))).toEqual([]);
});

test("a missing file and a missing heading are noticed", () => {
  const links = ["docs/steps.md#kinds", "docs/step.md", "docs/steps.md#kind"];
  expect(links.map((link) => resolves(link, "README.md"))).toEqual([true, false, false]);
});

test("the README links every page of the manual", () => {
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(pages.slice(1)));
});

test("the page on the command line lists every command", () => {
  const listed = [...proseOf(new URL("docs/cli.md", root)).matchAll(/^\| \[`([a-z]+)/gm)].map(
    ([, name]) => `${name}.ts`,
  );
  expect(listed.sort()).toEqual(readdirSync(new URL("cli/commands", root)).sort());
});
