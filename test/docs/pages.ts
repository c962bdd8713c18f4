import { readdirSync } from "node:fs";

export const root = new URL("../../", import.meta.url);

const docs = readdirSync(new URL("docs", root)).filter((name) => name.endsWith(".md"));

/** The README and the manual, as paths from the root. */
export const pages = ["README.md", ...docs.map((name) => `docs/${name}`)];
