import { expect, test } from "vitest";
import { agent, ask, runSteps, SONNET, useEndpoint } from "./endpoint.js";
import { tools } from "./tools.js";

const model = await useEndpoint();

const PRICE = { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 };

/** Each call's result is its text again. A round's results come to about 1,000 tokens. */
const rounds = (count: number, width: number) => {
  const toolCalls = Array.from({ length: width }, () => ({
    name: "text_shout",
    input: { input: "a".repeat(4_000 / width) },
  }));
  return [...Array.from({ length: count }, () => ({ reasoning: "Once more.", toolCalls })), "Done."];
};

const shareRead = ({ metadata: { usage } }: any) => (usage.cache_read_tokens ?? 0) / usage.input_tokens;

// A round of 16 calls adds more blocks than a marker looks back over.
test.each([1, 16])(
  "a turn of 16 rounds, %i calls wide, reads at least 80%% of its input from the cache",
  async (width) => {
    model.play(rounds(16, width));
    const envelope = await ask({ adapter: SONNET, tools });
    expect(envelope.status).toBe("succeeded");
    expect(envelope.metadata.usage?.input_tokens).toBeGreaterThan(130_000);
    expect(shareRead(envelope)).toBeGreaterThanOrEqual(0.8);
    expect(envelope.metadata.cost_usd).toBeCloseTo(model.bill(PRICE), 9);
  },
);

test("with promptCache: false it reads and writes nothing", async () => {
  model.play(rounds(4, 1));
  const { metadata } = await ask({ adapter: SONNET, tools, promptCache: false });
  expect(Object.keys(metadata.usage ?? {})).toEqual(["input_tokens", "output_tokens"]);
});

test("a later step of a session reads what the first has written", async () => {
  model.play(() => "Done.");
  const first = agent({ id: "first", adapter: SONNET, prompt: "a".repeat(40_000) });
  await runSteps([first, agent({ id: "second", adapter: undefined, sessionRef: "first" })]);
  expect(model.requests.map(({ usage }) => usage?.cacheRead)).toEqual([0, 10_000]);
});
