import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { normalizeEnvelope } from "perdure";
import { afterEach, describe, expect, test, vi } from "vitest";
import { readData } from "../../dist/cli/input/read-data.js";
import { printable } from "../../dist/cli/print.js";
import { quote, shellCommand } from "../../dist/cli/shell.js";
import { style, unstyled } from "../../dist/cli/style.js";
import { table } from "../../dist/cli/table.js";
import { statusLines } from "../../dist/cli/view/status-lines.js";
import { scratchFolder } from "../server/processes.js";

afterEach(() => void vi.unstubAllEnvs());

function read(name: string, bytes: string | Buffer) {
  const file = join(scratchFolder(), name);
  writeFileSync(file, bytes);
  return readData("--input", `@${file}`);
}

describe("an input file", () => {
  const texts = {
    "in.json": '{\n"name": "Zoë",\n"list": [1, "no"]\n}\n',
    "in.yaml": "name: Zoë\nlist:\n  - 1\n  - no\n",
  };
  const savings: Record<string, (text: string) => Buffer> = {
    "a byte-order mark": (text) => Buffer.from(`\ufeff${text}`),
    CRLF: (text) => Buffer.from(text.replaceAll("\n", "\r\n")),
    "UTF-16LE": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
    "UTF-16BE": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
    "UTF-16 and no mark": (text) => Buffer.from(text, "utf16le"),
    "UTF-16BE and no mark": (text) => Buffer.from(text, "utf16le").swap16(),
  };

  test.each(Object.keys(savings))("reads the same with %s", async (saving) => {
    for (const [name, text] of Object.entries(texts)) {
      expect(await read(name, savings[saving]!(text))).toEqual({ name: "Zoë", list: [1, "no"] });
      expect(await read("no-extension", savings[saving]!(text))).toEqual({ name: "Zoë", list: [1, "no"] });
    }
  });

  test.each([
    ["in.json", '{\r\n  "a": 1,\r\n  "b": nope\r\n}', 'line 3, column 8: not valid JSON: unexpected "n"'],
    ["in.json", '{\n  "a": 1,\n}', "line 2, column 9: not valid JSON: a trailing comma"],
    ["in.json", "[1, 2, ]", "line 1, column 6: not valid JSON: a trailing comma"],
    ["in.json", '{\n  // why\n  "a": 1\n}', "line 2, column 3: not valid JSON: a comment"],
    ["in.json", '{"url": "http://a,]" /* why */}', "line 1, column 22: not valid JSON: a comment"],
    [
      "in.json",
      '{"a":"C:\\Users"}',
      "column 6: not valid JSON: invalid escape character in the string that starts here",
    ],
    ["in.json", '{"a": }', "line 1, column 7: not valid JSON: value expected"],
    ["in.json", '{\n  "a": [1', "line 2, column 10: not valid JSON: it ends too soon"],
    ["in.txt", '{"a": 1 "b": 2}', "line 1, column 9: not valid JSON: comma expected"],
    [
      "in.json",
      '{"s": "12345678901234567891",\n"id": 12345678901234567891}',
      "line 2, column 7: this integer is too large",
    ],
    ["in.yaml", "a: 1\nid: 12345678901234567891\n", "line 2, column 5: this integer is too large"],
    ["in.yaml", "a: 1\nb: 2\na: 3\n", "line 3, column 1: not valid YAML"],
    ["in.yaml", "a: 1\n---\nb: 2\n", "line 2, column 1: not valid YAML: a second document"],
    ["in.yaml", "a: !secret x\n", "line 1, column 4: not valid YAML"],
    ["in.yaml", Buffer.from("a: 1\nname: Zoë\n", "latin1"), "line 2: the text is neither UTF-8 nor UTF-16"],
    ["in.json", " \n", "is empty"],
  ])("%s with an error names its position: %j", async (name, text, message) => {
    await expect(read(name, text)).rejects.toThrow(message);
  });

  test("may hold the wire form that --json prints", async () => {
    expect(await readData("--input", '{"n":{"$perdure":"BigInt","value":"7"}}')).toEqual({ n: 7n });
  });

  test("that is missing, or named without its @, is said to be", async () => {
    await expect(readData("--input", "@absent.json")).rejects.toThrow('"absent.json" does not exist');
    await expect(readData("--input", "package.json")).rejects.toThrow("write --input @package.json");
  });
});

describe("text for a terminal", () => {
  const terminal = { isTTY: true } as NodeJS.WriteStream;

  test("has colour, unless NO_COLOR is set or the stream is a pipe", () => {
    vi.stubEnv("TERM", "xterm").stubEnv("NO_COLOR", "");
    expect(printable(style.red("no"), terminal)).toBe("\x1b[31mno\x1b[39m");
    expect(printable(style.red("no"), {} as NodeJS.WriteStream)).toBe("no");
    vi.stubEnv("NO_COLOR", "1");
    expect(printable(style.red("no"), terminal)).toBe("no");
  });

  test("shows a user's control characters instead of obeying them", () => {
    expect(printable("a\x1b[2Jb\rc\x9bd\u202ee\x07\n", terminal)).toBe("a\\u001b[2Jb\\u000dc\\u009bd\\u202ee\\u0007\n");
  });

  test("lines up wide characters and styles, and keeps a cell to one line", () => {
    expect(
      table([
        [style.red("日本"), "a"],
        ["x\ny", "b"],
      ]).map(unstyled),
    ).toEqual(["日本  a", "x y   b"]);
  });

  test("a quoted word is that word to a shell, and needs no cleaning", () => {
    const tricky = ["each[2]/gate", "it's", "$(id) `id`", "a\nb", "\x1b[0m", "", "~", "=a", "\\'\u202e1"];
    const random = fc.sample(fc.string({ unit: "binary" }), { numRuns: 200, seed: 1 });
    const words = [...tricky, ...random, ...fc.sample(fc.string(), { numRuns: 200, seed: 2 })].filter(
      (word) => !word.includes("\0"),
    );
    const line = printable(words.map(quote).join(" "), terminal);
    expect(execFileSync("bash", ["-c", `printf '%s\\0' ${line}`], { encoding: "utf8" }).split("\0")).toEqual([
      ...words,
      "",
    ]);
  });

  test("a run's id that looks like a flag is set apart", () => {
    expect(shellCommand("approve", ["--reject"], { step: "a" })).toMatch(/ approve --step a -- --reject$/);
  });
});

test("a run's page shows its cost, its tokens and its evidence", () => {
  const envelope = normalizeEnvelope({
    run_id: "r",
    status: "succeeded",
    metadata: { cost_usd: 0.0421, usage: { input_tokens: 12_000, output_tokens: 340 } },
    evidence_refs: [{ type: "url", label: "CI log", url: "https://example.com/7" }],
  });
  const page = unstyled(statusLines(envelope, []).join("\n"));
  expect(page).toContain("$0.0421 · 12,000 tokens in, 340 out");
  expect(page).toContain("Evidence\n  CI log · url · https://example.com/7");
});

test("a file that two steps have written is listed once", () => {
  const artifact_refs = ["a.md", "b.md", "a.md"].map((path) => ({ type: "file", path }));
  const lines = statusLines(normalizeEnvelope({ artifact_refs }), []);
  expect(lines.join("\n").match(/\w\.md/g)).toEqual(["a.md", "b.md"]);
});
