import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { messageOf } from "../../contracts/errors.js";
import { UsageError } from "../exit.js";
import { note } from "../print.js";
import { decodeText } from "./decode-text.js";
import { parseJson } from "./parse-json.js";

/**
 * Reads the value of a flag such as `--input`: JSON, `@file`, or `-` for stdin. A file or stdin may hold YAML.
 * JSON may be in the wire form that `--json` prints, so one run's output can be another's input.
 */
export async function readData(flag: string, argument: string): Promise<unknown> {
  if (argument === "-") {
    if (process.stdin.isTTY) note(`Type ${flag} as JSON or YAML, then Ctrl-D.`);
    return parseBytes(await buffer(process.stdin), "stdin");
  }
  if (argument.startsWith("@")) return parseBytes(await readBytes(flag, argument.slice(1)), argument.slice(1));
  try {
    return parseJson(argument, flag);
  } catch (error) {
    if (existsSync(argument)) throw new UsageError(`${flag} takes JSON. To read the file, write ${flag} @${argument}`);
    throw new UsageError(`${messageOf(error)}\nGive JSON in single quotes, as in ${flag} '{"name":"Ada"}', or @file.`);
  }
}

async function readBytes(flag: string, file: string): Promise<Uint8Array> {
  try {
    return await readFile(file);
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    const problem = { ENOENT: "does not exist", EISDIR: "is a folder" }[code] ?? `cannot be read: ${messageOf(error)}`;
    throw new UsageError(`${flag}: ${JSON.stringify(file)} ${problem}`);
  }
}

async function parseBytes(bytes: Uint8Array, place: string): Promise<unknown> {
  const text = decodeText(bytes, place);
  if (text.trim() === "") throw new UsageError(`${place} is empty`);
  // Broken JSON is often sound YAML with another meaning, so what looks like JSON is held to JSON's rules.
  if (/\.json$/i.test(place) || (!/\.ya?ml$/i.test(place) && /^\s*[[{]/.test(text))) return parseJson(text, place);
  const { parseYaml } = await import("./parse-yaml.js");
  return parseYaml(text, place);
}
