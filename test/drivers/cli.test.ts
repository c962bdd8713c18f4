import { randomUUID } from "node:crypto";
import { cliDriver } from "perdure/drivers";
import { expect, test, vi } from "vitest";
import { processesNaming } from "../server/processes.js";
import { until } from "../support/until.js";
import { call, tool } from "./call.js";

const program = (command: string, fields: object, options: object = {}) =>
  cliDriver({ id: "program", command, calls: [{ tool, ...fields }], ...options });

const script = (text: string, fields: object = {}, options: object = {}) =>
  program("sh", { args: ["-c", text], ...fields }, options);

const same = (input: any) => input;
const printing = (...args: unknown[]) => program("printf", { args: ["[%s]", ...args] });

test("each value is one argument, whatever it holds", async () => {
  const values = ["a b", "$(echo x); `y` | *", "", "line\nbreak"];
  expect((await call(printing(same), values)).output).toBe(values.map((value) => `[${value}]`).join(""));
  expect((await call(printing(same), "a\0b")).code).toBe("input_invalid");
});

test("a value never becomes a flag", async () => {
  expect((await call(printing(same), "--force")).message).toMatch(/input_invalid.*args\[1\].*read as a flag/);
  expect((await call(printing(same, "--"), ["ok", -1])).code).toBe("input_invalid");
  expect((await call(printing("--", same), "--force")).output).toBe("[--][--force]");
  const flags = printing(...["--long", "-s"].map((flag) => ({ flag, value: same })));
  const outputs = await Promise.all(["-x", "", true].map(async (value) => (await call(flags, value)).output));
  expect(outputs).toEqual(["[--long=-x][-s-x]", "[--long=][-s][]", "[--long][-s]"]);
});

test("stdin goes in, and an exit code can be an answer", async () => {
  const grep = program("grep", { args: ["-c", "b"], stdin: same, okExitCodes: [0, 1], output: same });
  expect((await call(grep, "a\n")).output).toEqual({ stdout: "0\n", stderr: "", exitCode: 1 });
  expect((await call(script("echo fine", { stdin: same }), "x".repeat(1e6))).output).toBe("fine\n");
});

test("exit codes say whether to try again, and attempts share an idempotency key", async () => {
  const failed = await call(script("echo no such ref >&2; exit 2"), {}, "safe");
  expect(failed).toMatchObject({ code: "exit_2", attempts: 1, message: expect.stringContaining("no such ref") });
  const flaky = script('echo "$PERDURE_IDEMPOTENCY_KEY"; [ "$PERDURE_ATTEMPT" = 2 ] || exit 75');
  const { output, attempts, envelope } = await call(flaky, {}, "safe");
  expect([output, attempts]).toEqual([expect.stringMatching(/^\w{32}\n$/), 2]);
  expect(envelope.logs[0]?.message).toContain(output.trim());
  expect(await call(script("kill -9 $$"))).toMatchObject({ code: "killed", attempts: 1 });
});

test.each([0, 1])("a program gets only its own secrets, and exit %i shows none", async (code) => {
  vi.stubEnv("DEPLOY_LOGIN", "0123-login-4567");
  const env = { LOGIN: { env: "DEPLOY_LOGIN" } };
  const { envelope } = await call(script(`echo "<$LOGIN> <$DEPLOY_LOGIN>"; exit ${code}`, {}, { env }));
  expect(JSON.stringify(envelope)).toContain("<[redacted]> <>");
  expect(JSON.stringify(envelope)).not.toContain("0123-login");
});

test("a secret of the worker's that a program finds by itself is masked in its error", async () => {
  vi.stubEnv("VENDOR_API_KEY", "0123-vendor-4567");
  expect((await call(script("echo found 0123-vendor-4567 >&2; exit 2"))).message).toContain("found [redacted]");
});

test("cancelling kills a program that ignores SIGTERM, and what it started", { tags: ["ps"] }, async () => {
  const mark = randomUUID();
  const controller = new AbortController();
  const stubborn = script(`trap '' TERM; sh -c 'sleep 60; : ${mark}' & sleep 60; wait`);
  const ended = call(stubborn, {}, {}, { signal: controller.signal });
  await until(() => processesNaming(mark).length === 2);
  controller.abort();
  expect((await ended).envelope.status).toBe("cancelled");
  await until(() => processesNaming(mark).length === 0, undefined, 20_000);
});

test("neither endless output nor a background process holds a call up", { tags: ["ps"] }, async () => {
  const mark = randomUUID();
  expect((await call(program("yes", { args: [mark] }, { maxBytes: 100_000 }))).code).toBe("limit_exceeded");
  expect(processesNaming(mark)).toEqual([]);
  expect((await call(script("sleep 60 & echo left"))).output).toBe("left\n");
});

test("a shell string in place of a program is refused", async () => {
  expect((await call(program("git status", {}))).message).toMatch(/no_route.*"git status".*No shell reads/);
});
