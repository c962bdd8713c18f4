import fc from "fast-check";
import { expect, test } from "vitest";
import { codeSpan, escapeMarkdown, summary } from "../../dist/workflows/temporal/markdown.js";

const pieces = [
  ..."\\`*_{}[]()#+-.!:|&<>~^$=@%; aé1🚀",
  ...["--", "...", "~~", "__", "``", "1. ", "(c)", "&amp;", "&#35;", "<b>", "[a](b)", "http://a.b", "mailto:a@b.c"],
];
const texts = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 10 }).map((all) => all.join("").trim());

/** Returns the HTML that the Web UI's own server makes of Markdown. */
async function rendered(markdown: string) {
  const page = await fetch(`${process.env.TEST_TEMPORAL_UI}/render?content=${encodeURIComponent(markdown)}`);
  return /<main[^>]*>(.*)<\/main>/s.exec(await page.text())![1]!.trim();
}

const asHtml = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

test("the Web UI renders any text of a user's as that text", { tags: ["temporal"] }, async () => {
  const property = fc.asyncProperty(texts.filter(Boolean), async (text) => {
    const html = asHtml(text);
    expect(await rendered(summary(text))).toBe(`<p>${html}</p>`);
    expect(await rendered(`- ${codeSpan(text)} asks: ${escapeMarkdown(text)}\n- ${codeSpan(text)} runs`)).toBe(
      `<ul>\n<li><code>${html}</code> asks: ${html}</li>\n<li><code>${html}</code> runs</li>\n</ul>`,
    );
  });
  await fc.assert(property, { seed: 16, numRuns: 100 });
});

test.each([
  "each[0]/审批: awaits approval",
  "prüfen (v1.2) 🚀: awaits an event",
  "each[3][1]/send_größe-2: retry",
  "Q&A #4/tools/files.read!",
])("the timeline, which renders no Markdown, shows %s with no backslash", (label) => {
  expect(summary(label)).toBe(label);
});

test.each(["long/", "🚀", '"', "\\"])("a summary of many %s fits Temporal's limit, and keeps its end", (piece) => {
  const cut = summary(`${piece.repeat(300)}/review: timeout`);
  expect(Buffer.byteLength(JSON.stringify(cut))).toBeLessThanOrEqual(200);
  expect([cut.isWellFormed(), cut.includes("…"), cut.endsWith("/review: timeout")]).toEqual([true, true, true]);
});
