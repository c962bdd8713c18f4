import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { afterAll } from "vitest";
import { until } from "../support/until.js";

/** An OpenAI-compatible endpoint on loopback whose replies a test sends piece by piece. */
export async function useSlowModel() {
  const waiting: ServerResponse[] = [];
  const server = createServer((request, response) => request.resume().on("end", () => waiting.push(response)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => void server.close().closeAllConnections());
  const { port } = server.address() as { port: number };

  /** Waits for the next request. */
  async function next() {
    const response = await until(() => waiting.shift());
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (delta: object, finish_reason: string | null = null, more = {}) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], ...more })}\n\n`);
    const reply = {
      say(content: string) {
        send({ content });
        return reply;
      },
      end(reason = "stop") {
        send({}, reason, { usage: { prompt_tokens: 11, completion_tokens: 7 } });
        response.end("data: [DONE]\n\n");
      },
      callTool() {
        send({ tool_calls: [{ index: 0, id: "c1", function: { name: "math_double", arguments: '{"n":2}' } }] });
        reply.end("tool_calls");
      },
      drop: () => response.destroy(),
    };
    return reply;
  }
  return { next, env: { OPENAI_COMPATIBLE_BASE_URL: `http://127.0.0.1:${port}/v1`, OPENAI_COMPATIBLE_API_KEY: "k" } };
}
