import { createRequire } from "node:module";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { programPath } from "../support/programs.js";

/** Renders diagrams with Mermaid in Chromium. Set DIAGRAM_PICTURES to a folder to keep a picture of each. */
export async function openMermaid() {
  const browser = await chromium.launch({ executablePath: programPath("chromium"), args: ["--disable-gpu"] });
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  await page.setContent('<meta charset="utf-8"><div id="diagram" style="width: 1100px"></div>');
  await page.addScriptTag({ path: createRequire(import.meta.url).resolve("mermaid/dist/mermaid.min.js") });

  /** Gives the lines of each node as a reader sees them, and each arrow's label. Throws if Mermaid cannot parse it. */
  async function render(name: string, source: string) {
    const shown = await page.evaluate(async (source) => {
      const { mermaid, document } = globalThis as any;
      document.querySelector("#diagram").innerHTML = "";
      document.querySelector("#diagram").innerHTML = (await mermaid.render("drawn", source)).svg;
      // biome-ignore lint/performance/useDomNodeTextContent: a label's lines exist only as it is rendered.
      const linesOf = (label: any): string => label.innerText.replaceAll("\u2060", "");
      const texts = (selector: string): string[] => [...document.querySelectorAll(selector)].map(linesOf);
      return {
        nodes: texts(".node .nodeLabel").map((text) => text.trim().split("\n")),
        arrows: texts("span.edgeLabel").map((text) => text.trim()),
      };
    }, source);
    const folder = process.env.DIAGRAM_PICTURES;
    if (folder) await page.locator("#diagram svg").screenshot({ path: join(folder, `${name}.png`) });
    return shown;
  }
  return { render, close: () => browser.close() };
}
