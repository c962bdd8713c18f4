import { join } from "node:path";
import type { Handler, Identity } from "perdure/http";

export const workflowsFile = join(import.meta.dirname, "workflows.ts");

export const everything = ["read", "start", "approve", "resume", "operate", "decode"] as const;

export const admin: Identity = { who: "admin", roles: ["finance"], can: everything };

/** The test's own sign-in, in which a header holds the identity itself. */
export const authenticate = (request: Request) =>
  JSON.parse(decodeURIComponent(request.headers.get("x-identity") ?? "null"));

export const signedIn = (identity: unknown) => ({ "x-identity": encodeURIComponent(JSON.stringify(identity)) });

/** Calls a handler's API as someone. */
export function caller(handler: Handler, identity: unknown, base = "http://app.test/perdure/api") {
  const send = (path: string, init: RequestInit = {}) =>
    handler(new Request(base + path, { ...init, headers: { ...signedIn(identity), ...init.headers } }));
  const json = async (path: string, init?: RequestInit) => {
    const response = await send(path, init);
    return { status: response.status, body: (await response.json()) as any };
  };
  const post = (path: string, body: unknown = {}) => json(path, { method: "POST", body: JSON.stringify(body) });
  const start = async (workflow: string, input?: unknown, id?: string): Promise<string> =>
    (await post("/runs", { workflow, input, id })).body.runId;
  return { send, get: json, post, start };
}

/** Yields the data of each server-sent event, with its id. */
export async function* eventsOf(response: Response) {
  let rest = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop()!;
    for (const block of blocks) {
      const data = /^data: (.*)$/m.exec(block)?.[1];
      if (data !== undefined) yield { id: /^id: (.*)$/m.exec(block)?.[1], ...JSON.parse(data) };
    }
  }
}

/** Reads events up to the first of this type, and disconnects. */
export async function readUntil(response: Response | Promise<Response>, type: string) {
  const events = [];
  for await (const event of eventsOf(await response)) {
    events.push(event);
    if (event.type === type) break;
  }
  return events;
}
