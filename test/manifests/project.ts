import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { defineDriver, defineTool, implementTool } from "perdure";
import { afterAll } from "vitest";
import { z } from "zod";
import { compileManifests } from "../../dist/manifests/compile/index.js";
import { filesDriver, linkManifests, readManifests } from "../../dist/manifests/index.js";
import { showFile } from "../../dist/worker/project/show-file.js";

const root = mkdtempSync(join(tmpdir(), "perdure-manifests-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export function folderWith(files: Record<string, string | Uint8Array>): string {
  const folder = mkdtempSync(join(root, "project-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A manifest in which `body` starts on line 8. */
export function manifest(body: string, { id = "sample", inputs = "{ type: object }", outputs = "{}" } = {}): string {
  const head = `name: Sample\nid: ${id}\ndescription: For a test\nversion: 1.0.0\ninputs: ${inputs}\noutputs: ${outputs}`;
  return `---\n${head}\n${body.replace(/^\n/, "")}\n---\n`;
}

type Behaviour = (input: any) => unknown;

/** A driver with these tools, and the calls that it has had. */
export function driverOf(behaviours: Record<string, Behaviour>, policies: Record<string, object> = {}, id = "stubs") {
  const calls: [tool: string, input: any][] = [];
  const implementations = Object.entries(behaviours).map(([id, behave]) =>
    implementTool(
      defineTool({ id, description: id, inputSchema: z.any(), outputSchema: z.any(), ...policies[id] }),
      ({ input }) => {
        calls.push([id, input]);
        return behave(input);
      },
    ),
  );
  const tools = Object.keys(behaviours).map((tool) => ({ tool }));
  return {
    calls,
    driver: defineDriver({ id, name: id, description: id, kind: "builtin", implements: tools, implementations }),
  };
}

const echo = driverOf({ echo: (input) => input, "send-mail": () => ({}) }).driver;

export async function load(texts: string | Uint8Array | string[], { drivers = [echo], workflows = [] as any[] } = {}) {
  const files = Object.fromEntries(
    (Array.isArray(texts) ? texts : [texts]).map((text, n) => [`${n}/WORKFLOW.md`, text]),
  );
  const folder = folderWith(files);
  const sources = await readManifests(
    Object.keys(files).map((name) => join(folder, name)),
    showFile,
  );
  const linked = linkManifests(sources, { workflows, drivers });
  const byId = new Map([...drivers, filesDriver].map((driver) => [driver.id, driver]));
  return { ...linked, workflows: compileManifests(linked.manifests, { workflows, drivers: byId }) };
}

/** Each error as `line field: message`. */
export async function errorsOf(...args: Parameters<typeof load>): Promise<string[]> {
  return load(...args).then(
    () => [],
    (error) => {
      if (error.problems === undefined) throw error;
      return error.problems.map(({ line, field, message }: any) => `${line} ${field}: ${message}`);
    },
  );
}
