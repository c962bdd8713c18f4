import { createRequire } from "node:module";

export const perdureVersion: string = createRequire(import.meta.url)("../../package.json").version;
