import { paint } from "./style.js";

/** Matches what a terminal would act on instead of showing: control characters, and those that reorder text. */
const controlCharacters = /(?![\n\t]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Returns text that is safe to write: with control characters escaped, and styled if the stream takes colour. */
export function printable(text: string, stream: NodeJS.WriteStream): string {
  return paint(text.replace(controlCharacters, escaped), stream);
}

/** Keeps a user's text within one line, so that it cannot pass for a line of ours. */
export const oneLine = (text: string): string => text.replace(/[\r\n\t]+/g, " ");

// A reader such as `head` may close the pipe early. That must not crash the command, which has a server to release.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exitCode = 1;
  });
}

const writeStdout = process.stdout.write.bind(process.stdout);

/** Sends to stderr what a user's code writes to stdout, so that stdout holds the command's answer alone. */
export function reserveStdout(): void {
  process.stdout.write = (...args) => Reflect.apply(process.stderr.write, process.stderr, args);
}

/** Writes a line of the command's answer, on stdout. */
export function print(text = ""): void {
  writeStdout(`${printable(text, process.stdout)}\n`);
}

/** Writes a line of progress or advice, on stderr. */
export function note(text = ""): void {
  process.stderr.write(`${printable(text, process.stderr)}\n`);
}

/** Writes JSON on stdout. An escape in a JSON string changes no value. */
export function printJson(value: unknown): void {
  writeStdout(`${JSON.stringify(value, null, 2).replace(controlCharacters, escaped)}\n`);
}

/** Waits until all that was written has left the process: exiting sooner would cut a pipe's output short. */
export async function flush(): Promise<void> {
  await Promise.all([
    new Promise((done) => writeStdout("", done)),
    new Promise((done) => process.stderr.write("", done)),
  ]);
}
