import fc from "fast-check";
import { expect, test } from "vitest";
import { ReplyText } from "../../http/chat/reply-text.js";

/** Adds each string and resets to each number, and gives the parts that a page then has. A void one begins with `~`. */
function partsAfter(events: (string | number)[], how: "whole" | "calls" | "cut" = "whole") {
  const parts: string[] = [];
  const text = new ReplyText(() => String(parts.push("") - 1));
  const apply = (chunks: Iterable<any>) => {
    for (const { id, delta = "", providerMetadata } of chunks)
      parts[id] = (providerMetadata ? "~" : "") + parts[id] + delta;
  };
  for (const event of events) {
    if (typeof event === "number") text.reset(event);
    else apply(text.add(event));
  }
  apply(text.end(how));
  return parts;
}

test.each([
  ["text that repeats what was lost is not sent twice", ["One tw", 0, "One", " two"], "whole", ["One two"]],
  ["other text voids what was lost", ["One tw", 0, "One too"], "whole", ["~One tw […]\n\n", "One too"]],
  ["a shorter reply voids it too", ["One tw", 0, "One"], "whole", ["~One tw […]\n\n", "One"]],
  ["a reply that was stopped keeps its text", ["One tw", 0], "cut", ["One tw"]],
  ["the blank line before a call is dropped", ["Wait.\n", "\n\n"], "calls", ["Wait.\n"]],
] as const)("%s", (_, events, how, parts) => {
  expect(partsAfter([...events], how)).toEqual(parts);
});

test("whatever is reset, the parts that are not void hold exactly the step's text", () => {
  const piece = fc.string({ unit: fc.constantFrom("a", "b", "\n", "🎉"), maxLength: 4 });
  const property = fc.property(fc.array(fc.oneof(piece, fc.nat(8))), (events) => {
    const text = events.reduce<string>((all, each) => (typeof each === "number" ? all.slice(0, each) : all + each), "");
    expect(partsAfter(events).filter((part) => !part.startsWith("~"))).toEqual(text === "" ? [] : [text]);
  });
  fc.assert(property, { seed: 16, numRuns: 500 });
});
