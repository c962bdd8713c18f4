import { expect, test } from "vitest";
import { useEndpoint } from "../agents/endpoint.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { PNG } from "./tools.driver.js";
import { books, guesses, looks } from "./workflows.js";

const model = await useEndpoint();
const day = "2030-05-06T09:30:00Z";

describeHosts(
  { hosts: [inProcessHost(), temporalHost(new URL("./workflows.ts", import.meta.url).pathname)] },
  (host) => {
    test("zod, zod/mini and zod/v3 are shown alike, and their dates are read from ISO text", async () => {
      const toolCalls = ["classic", "mini", "v3"].map((name) => ({ name, input: { day } }));
      model.play([{ toolCalls }, JSON.stringify({ day })]);
      expect(outputOf(await host.run(books))).toBe(4);

      const [first, second] = model.requests as any[];
      const properties = { day: { type: "string", format: "date-time", description: "When" } };
      const schema = { type: "object", properties, required: ["day"] };
      expect(first.body.tools.map((tool: any) => tool.input_schema)).toEqual([schema, schema, schema]);
      expect(JSON.parse(first.system.split("\n").at(-1))).toEqual(schema);
      expect(second.messages.slice(-3).map(({ text }: any) => text)).toEqual(["2030", "2030", "2030"]);
    });

    test("a driver file's tool gets its date, and its image stays in the session", async () => {
      model.play([{ toolCalls: [{ name: "photograph", input: { at: day } }] }, "A dot.", "Still a dot."]);
      outputOf(await host.run(looks));
      for (const { messages } of [model.requests[1]!, model.requests[2]!]) {
        expect(messages.find(({ role }) => role === "tool")).toMatchObject({
          text: expect.stringContaining("Taken in 2030."),
          files: [{ mediaType: "image/png", base64: PNG }],
        });
      }
    });

    test("a tool whose schema cannot be shown is refused before any request", async () => {
      model.play([]);
      expect((await host.run(guesses)).error).toMatchObject({
        code: "invalid_workflow",
        message: expect.stringMatching(/tool "opaque" cannot be shown to a model: .*Standard JSON Schema/),
      });
      expect(model.requests).toEqual([]);
    });
  },
);
