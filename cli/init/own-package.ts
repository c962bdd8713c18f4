import { exec } from "node:child_process";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../contracts/errors.js";
import type { Dependencies } from "./project-files.js";

const root = new URL("../../../", import.meta.url);

export async function readOwnManifest(): Promise<Dependencies & { version: string }> {
  return JSON.parse(await readFile(new URL("package.json", root), "utf8"));
}

/**
 * A tarball of the running copy of Perdure. The package is on no registry, and the place that this copy came from may
 * be a checkout, a cache or a file that is gone, so a new project carries the copy itself.
 */
export async function packOwnPackage(): Promise<Buffer> {
  const stage = await mkdtemp(join(tmpdir(), "perdure-init-"));
  try {
    // Without its scripts: `prepare` builds from sources that an installed copy lacks.
    const manifest = { ...(await readOwnManifest()), scripts: undefined };
    await writeFile(join(stage, "package.json"), JSON.stringify(manifest, null, 2));
    await cp(new URL("dist", root), join(stage, "dist"), { recursive: true });
    await promisify(exec)("npm pack --loglevel=error --pack-destination=.", { cwd: stage });
    return await readFile(join(stage, `perdure-${manifest.version}.tgz`));
  } catch (cause) {
    throw new Error(`Perdure could not pack itself for the project, which takes npm: ${messageOf(cause)}`, { cause });
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}
