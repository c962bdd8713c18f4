import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));

export interface Diagnostic {
  file: string;
  line: number;
  message: string;
}

/** Links the built package and these dependencies into a folder, as installing them would. */
export function linkPackages(folder: string, names: string[]) {
  for (const name of ["perdure", ...names]) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(name === "perdure" ? root : join(root, "node_modules", name), link);
  }
}

/** Type-checks the files as a strict project that depends on the built package. */
export function compile(files: Record<string, string>, compilerOptions: object = {}): Diagnostic[] {
  const folder = mkdtempSync(join(tmpdir(), "perdure-compile-"));
  try {
    linkPackages(folder, [
      "zod",
      "react",
      "react-dom",
      "vitest",
      "pg",
      "ai",
      "@ai-sdk",
      "@temporalio",
      "@opentelemetry",
      "@types",
      "hono",
      "@hono",
      "express",
    ]);
    const tsconfig = {
      compilerOptions: {
        target: "ES2023",
        module: "NodeNext",
        types: ["node"],
        strict: true,
        skipLibCheck: true,
        noEmit: true,
        ...compilerOptions,
      },
    };
    const project = { "package.json": '{ "type": "module" }', "tsconfig.json": JSON.stringify(tsconfig), ...files };
    for (const [name, text] of Object.entries(project)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    const tsc = join(root, "node_modules/typescript/bin/tsc");
    const { status, stdout, stderr } = spawnSync(process.execPath, [tsc, "--pretty", "false"], {
      cwd: folder,
      encoding: "utf8",
    });
    const diagnostics = [...stdout.matchAll(/^(\S.*?)\((\d+),\d+\): error (.*(?:\n .*)*)/gm)].map(
      ([, file, line, message]) => ({ file: file!, line: Number(line), message: message! }),
    );
    if (status !== 0 && diagnostics.length === 0) throw new Error(`tsc failed: ${stdout}${stderr}`);
    return diagnostics;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
