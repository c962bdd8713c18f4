import { afterEach, expect, test, vi } from "vitest";
import { readOptions } from "../../dist/worker/options.js";

afterEach(() => vi.unstubAllEnvs());

test("the heartbeat's interval comes from the option, then the variable", () => {
  expect(readOptions({ paths: [] }).heartbeatIntervalMs).toBe(1_000);
  vi.stubEnv("PERDURE_HEARTBEAT_INTERVAL_MS", "20000");
  expect(readOptions({ paths: [] }).heartbeatIntervalMs).toBe(20_000);
  expect(readOptions({ paths: [], heartbeatIntervalMs: 500 }).heartbeatIntervalMs).toBe(500);
});

test.for(["5s", "5", "1e9", "1000.5"])("an interval of %s is refused, with the range", (text) => {
  vi.stubEnv("PERDURE_HEARTBEAT_INTERVAL_MS", text);
  expect(() => readOptions({ paths: [] })).toThrow(/PERDURE_HEARTBEAT_INTERVAL_MS is .* from 100 to 600000/);
});
