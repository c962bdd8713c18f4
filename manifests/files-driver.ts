import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, ToolError } from "../contracts/errors.js";
import type { Driver } from "../definition/driver.js";
import { implementTool, type ToolCall } from "../definition/tool.js";
import { type FilesRequest, filesCard, removeScratch, stageFiles, syncFiles } from "./compile/files.js";

const SCRATCH_NAME = /^run-[0-9a-f]{32}$/;

const tokens = new Map<string, (request: FilesRequest) => string>([
  // Whoever starts a run chooses its id, so it is escaped to stay a single segment of the path.
  [
    "<runId>",
    ({ runId }) => runId.replace(/^\.|[^\p{L}\p{N}_.@+=-]/gu, (found) => `%${Buffer.from(found).toString("hex")}`),
  ],
  ["<workflowId>", ({ workflowId }) => workflowId],
  ["<toolId>", ({ workflowId }) => workflowId],
  ["<isoDate>", () => new Date().toISOString().slice(0, 10)],
]);

export const pathTokens = [...tokens.keys()];

/** Returns the real path of a file that may not exist yet. */
async function followLinks(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await followLinks(dirname(path)), basename(path)));
}

async function inWorkspace(template: string, request: FilesRequest): Promise<string> {
  const workspace = await realpath(request.workspace ?? ".");
  const path = template.replace(/<\w+>/g, (token) => tokens.get(token)?.(request) ?? token);
  const real = await followLinks(resolve(workspace, path));
  const inside = relative(workspace, real);
  if (inside.split(sep)[0] === ".." || isAbsolute(inside))
    throw new Error(`it leads out of the workspace, ${workspace}`);
  return real;
}

// This uses streams, since copyFile would carry a read-only mode over to a copy that a step may need to change.
async function copy(from: string, to: string, signal: AbortSignal): Promise<void> {
  if (!(await stat(from)).isFile()) throw new Error(`${from} is not a file`);
  await pipeline(createReadStream(from), createWriteStream(to), { signal });
}

async function stage({ input, idempotencyKey, signal }: ToolCall<FilesRequest>): Promise<string> {
  // The folder is under the home, since a restart may empty the system's temporary one while a run waits at a gate.
  const root = resolve(process.env.PERDURE_HOME || ".perdure", "scratch", `run-${idempotencyKey}`);
  await mkdir(root, { recursive: true, mode: 0o700 });
  for (const [key, { path }] of Object.entries(input.files)) {
    try {
      await copy(await inWorkspace(path, input), join(root, key), signal);
    } catch (error) {
      await rm(root, { recursive: true, force: true });
      throw new ToolError({
        code: "input_invalid",
        message: `inputsFiles.${key}: "${path}" cannot be read: ${messageOf(error)}`,
      });
    }
  }
  return root;
}

/** By AIP-16, a file that was not produced or cannot be written is logged, and does not fail the run. */
async function sync({ input, idempotencyKey, signal, log, artifact }: ToolCall<FilesRequest>): Promise<string[]> {
  const written: string[] = [];
  for (const [key, { path, contentType }] of Object.entries(input.files)) {
    const source = join(input.root ?? "", key);
    if (!(await stat(source).catch(() => undefined))) {
      log(`outputsFiles.${key}: no step wrote this file, so "${path}" was not written`);
      continue;
    }
    try {
      const target = await inWorkspace(path, input);
      const draft = join(dirname(target), `.${idempotencyKey}.tmp`);
      await mkdir(dirname(target), { recursive: true });
      await copy(source, draft, signal)
        .then(() => rename(draft, target))
        .finally(() => rm(draft, { force: true }));
      artifact({ type: "file", label: key, path: target, ...(contentType && { mime_type: contentType }) });
      written.push(target);
    } catch (error) {
      signal.throwIfAborted();
      log(`outputsFiles.${key}: "${path}" could not be written: ${messageOf(error)}`);
    }
  }
  return written;
}

async function remove({ input: { root = "" }, log }: ToolCall<FilesRequest>): Promise<null> {
  if (!SCRATCH_NAME.test(basename(root)))
    throw new ToolError({ code: "input_invalid", message: `"${root}" is no scratch folder` });
  await rm(root, { recursive: true, force: true }).catch((error) =>
    log(`${root} was not removed: ${messageOf(error)}`),
  );
  return null;
}

/** Implements the tools that `withFiles` adds to a manifest that has `inputsFiles` or `outputsFiles` (AIP-16). */
export const filesDriver: Driver = {
  ...filesCard,
  name: "Manifest files",
  description: "Moves a manifest's inputsFiles and outputsFiles between the workspace and a run's scratch folder",
  implementations: [
    implementTool(stageFiles, stage),
    implementTool(syncFiles, sync),
    implementTool(removeScratch, remove),
  ],
};
