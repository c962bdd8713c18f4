import { existsSync, statSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import type { Command } from "commander";
import { UsageError } from "../exit.js";
import { packOwnPackage, readOwnManifest } from "../init/own-package.js";
import { projectFiles, scripts } from "../init/project-files.js";
import { print } from "../print.js";
import { quote } from "../shell.js";
import { style } from "../style.js";

const devPackages = ["@types/node", "typescript", "vitest"];

export default function init(command: Command): void {
  command
    .summary("make a small project")
    .description("Make a small project, with one workflow and its test.")
    .argument("[folder]", "where to make it; a file that exists is kept", ".")
    .action(async (given: string) => {
      const folder = resolve(given);
      if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) {
        throw new UsageError(`${given} is a file. Name a folder, or one that does not exist yet.`);
      }
      const own = await readOwnManifest();
      const ranges = (names: string[]): Record<string, string> =>
        Object.fromEntries(names.map((name) => [name, own.dependencies[name] ?? own.devDependencies[name] ?? "*"]));
      const tarball = `vendor/perdure-${own.version}.tgz`;
      const wanted = {
        dependencies: { perdure: `file:${tarball}`, ...ranges(["zod"]) },
        devDependencies: ranges(devPackages),
      };
      const hadManifest = existsSync(join(folder, "package.json"));
      const hasPerdure = hadManifest && existsSync(join(folder, "node_modules", "perdure"));

      const files = { ...projectFiles(wanted), ...(hasPerdure ? {} : { [tarball]: await packOwnPackage() }) };
      for (const [name, content] of Object.entries(files)) {
        const created = await createFile(join(folder, name), content);
        print(`${created ? style.green("created") : style.yellow("kept   ")} ${name}`);
      }

      const specs = (ranges: Record<string, string>): string =>
        Object.entries(ranges)
          .filter(([name]) => name !== "perdure" || !hasPerdure)
          .map(([name, range]) => quote(`${name}@${range}`))
          .join(" ");
      const next = hadManifest
        ? [
            `npm install ${specs(wanted.dependencies)}`,
            `npm install --save-dev ${specs(wanted.devDependencies)}`,
            `npx ${scripts.start}`,
            `npx ${scripts.test}`,
          ]
        : ["npm install", "npm start", "npm test"];
      const path = relative(".", folder);
      if (path !== "") next.unshift(`cd ${quote(path.startsWith("-") ? `./${path}` : path)}`);
      print(`\nNext:\n${next.map((line) => `  ${line}`).join("\n")}`);
    });
}

/** Returns `false`, and writes nothing, if the path is taken. */
async function createFile(path: string, content: string | Buffer): Promise<boolean> {
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(path, content, { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
