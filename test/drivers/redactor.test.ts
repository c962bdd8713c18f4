import { afterEach, expect, test, vi } from "vitest";
import { Redactor } from "../../dist/activities/redactor.js";

afterEach(() => void vi.unstubAllEnvs());

const X = "[redacted]";

interface Known {
  worker?: Record<string, string>;
  env?: Record<string, string>;
  args?: string[];
  added?: string[];
}

function redactorOf({ worker = {}, added = [], ...command }: Known): Redactor {
  for (const [name, value] of Object.entries(worker)) vi.stubEnv(name, value);
  const redactor = new Redactor(command);
  for (const secret of added) redactor.add(secret);
  return redactor;
}

const SECRET_NAMES = ["A_KEY", "a_token", "A_PASSWORD", "A_PASSWD", "A_CREDENTIALS", "AUTHORIZATION", "A_HEADERS"];

// biome-ignore format: a case a line
test.for<[what: string, known: Known, text: string, masked: string]>([
  ...[...SECRET_NAMES, "SECRET_OF_A"].map((name): [string, Known, string, string] =>
    [`the worker's ${name}`, { worker: { [name]: "hunter-22" } }, "<hunter-22>", `<${X}>`]),
  ["a value without the space around it", { worker: { A_KEY: " hunter-22\n" } }, "<hunter-22>", `<${X}>`],
  ["the token in a list of headers", { worker: { A_HEADERS: "Authorization=Bearer hunter-22" } }, "hunter-22", X],
  ["the password in a URL", { worker: { DATABASE: "postgres://me:hunter-22@db/app" } }, "me hunter-22", `me ${X}`],
  ["a long word", { worker: { A_KEY: "correcthorse" } }, "correcthorse", X],
  ["a command's own variable", { env: { A_TOKEN: "hunter-22" } }, "hunter-22", X],
  ["a flag's value", { args: ["--api-key", "hunter-22", "--token=hunter-33"] }, "hunter-22 hunter-33", `${X} ${X}`],
  ["an added word", { added: ["postgres"] }, "postgres, postgres", `${X}, ${X}`],
  ["a secret that JSON has escaped", { worker: { A_KEY: 'hunter"22' } }, 'hunter\\"22', X],
  ["a secret that a URL has escaped", { worker: { A_KEY: "hunter/2+2" } }, "?q=hunter%2F2%2B2", `?q=${X}`],
  ["a secret that contains another", { added: ["hunter-22", "a-hunter-22-b"] }, "a-hunter-22-b", X],
  ["two secrets that overlap", { added: ["first-middle", "middle-last"] }, "first-middle-last", X],
])("%s is masked in outputs and in errors", ([, known, text, masked]) => {
  const redactor = redactorOf(known);
  expect([redactor.mask(text), redactor.maskError(text)]).toEqual([masked, masked]);
});

const PREFIXES = ["AIza", "ya29.", "ghp_", "gho_", "github_pat_", "xoxb-", "eyJ"];

// biome-ignore format: a case a line
test.for<[what: string, known: Known, text: string, masked: string]>([
  ["a variable with KEY inside its name", { worker: { A_KEY_2: "hunter-22" } }, "hunter-22", X],
  ["the token in a variable with TOKEN inside its name", { worker: { TOKEN_2: "Bearer hunter-22" } }, "hunter-22", X],
  ["a password that is a plain word", { worker: { A_PASSWORD: "postgres" } }, "no postgres", `no ${X}`],
  ["a short added secret", { added: ["42"] }, "pin 42", `pin ${X}`],
  ["a key that begins with sk-", {}, "bad sk-abcd1234", `bad ${X}`],
  ["a key that its provider has partly starred", {}, "bad sk-ab****cd12", `bad ${X}`],
  ...PREFIXES.map((prefix): [string, Known, string, string] =>
    [`a key that begins with ${prefix}`, {}, `bad ${prefix}abcdef.123456`, `bad ${X}`]),
  ["a bearer token", {}, "Bearer abc/123=", `Bearer ${X}`],
  ["a basic login", {}, "Basic bWU6aHVudGVyMg==", `Basic ${X}`],
  ["a value that is labelled as a secret", {}, '{"apiKey": "abcd1234"} password=abcd1234', `{"apiKey": "${X}"} password=${X}`],
  ["a key with a short secret inside it", { added: ["k"] }, "sk-abcd1234", X],
])("%s is masked in errors alone", ([, known, text, masked]) => {
  const redactor = redactorOf(known);
  expect([redactor.mask(text), redactor.maskError(text)]).toEqual([text, masked]);
});

test.for<[what: string, known: Known, text: string]>([
  ["a variable with an ordinary name", { worker: { REGION: "eu-west-1" } }, "eu-west-1"],
  ["a short variable", { worker: { A_KEY: "ollama" } }, "run ollama pull"],
  ["an ordinary flag", { args: ["--model", "flash-2.5"] }, "flash-2.5"],
  ["text beside an empty secret", { added: [""] }, "anything"],
  ["a word that ends in sk", {}, "task-12345678"],
])("%s is left as it is", ([, known, text]) => {
  const redactor = redactorOf(known);
  expect([redactor.mask(text), redactor.maskError(text)]).toEqual([text, text]);
});

test("JSON is masked in its keys and at any depth, and keeps its other values", () => {
  const json = (secret: string) => `{"${secret}":[{"__proto__":"a ${secret}"},1,null,true]}`;
  const masked = redactorOf({ added: ["hunter-22"] }).maskJson(JSON.parse(json("hunter-22")), true);
  expect(JSON.stringify(masked)).toBe(json(X));
});

test("a stream is masked wherever it is split, and its ending is passed on", () => {
  const text = "a hunter-22 b hunter";
  for (let at = 0; at <= text.length; at++) {
    let passed = "";
    const write = redactorOf({ added: ["hunter-22"] }).maskStream((piece) => {
      passed += piece;
    });
    for (const piece of [text.slice(0, at), text.slice(at), undefined]) write(piece);
    expect(passed).toBe(`a ${X} b hunter`);
  }
});
