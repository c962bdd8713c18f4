import { lstat, realpath, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { RunError } from "../../contracts/errors.js";

/** `name` is relative to the workspace, and `real` has no link in it. */
export type WorkspaceFile = { found: "file"; name: string; real: string; bytes: number };

export type Located = WorkspaceFile | { found: "nothing" | "other" | "outside" };

const orNothing = (): undefined => undefined;

/** Resolves the links in a path, even if its last parts do not exist. Returns `undefined` for a broken link. */
async function destination(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(orNothing);
  if (real !== undefined || dirname(path) === path || (await lstat(path).catch(orNothing))) return real;
  const folder = await destination(dirname(path));
  return folder && join(folder, basename(path));
}

/** The one folder whose files a result may cite. */
export class Workspace {
  private constructor(readonly root: string) {}

  static async open(folder = "."): Promise<Workspace> {
    const root = await realpath(folder).catch(orNothing);
    if (root !== undefined && (await stat(root)).isDirectory()) return new Workspace(root);
    throw new RunError("input_invalid", `the workspace ${resolve(folder)} is not a folder on this machine`);
  }

  /** Finds a path without opening it. Every path outside gets one answer, so a reply cannot learn what exists there. */
  async locate(path: string): Promise<Located> {
    const real = await destination(resolve(this.root, path));
    if (real === undefined) return { found: "outside" };
    const parts = relative(this.root, real).split(sep);
    if (parts[0] === ".." || isAbsolute(parts.join(sep))) return { found: "outside" };
    const stats = await lstat(real).catch(orNothing);
    if (stats === undefined) return { found: "nothing" };
    return stats.isFile() ? { found: "file", name: parts.join("/"), real, bytes: stats.size } : { found: "other" };
  }
}
