// The chat's web server: the chat handler, and the page that talks to it. A real one would be your own app's.
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { createClient } from "perdure/client";
import { createChatHandler } from "perdure/http";
import { build, type Rolldown } from "vite";

const chat = createChatHandler({
  client: createClient(),
  workflow: "support-chat",
  // Anyone on this machine is Ada. Read your own session here.
  authenticate: ({ url }) =>
    ["127.0.0.1", "localhost"].includes(new URL(url).hostname) && {
      who: "ada",
      can: ["read", "start", "approve"],
      runOptions: { maxTotalCostUsd: 0.25 },
    },
});

const root = fileURLToPath(new URL(".", import.meta.url));
const { output } = (await build({ root, logLevel: "error", build: { write: false } })) as Rolldown.RolldownOutput;

const app = new Hono().all("/api/chat/*", (c) => chat(c.req.raw));
for (const file of output) {
  if (file.type === "asset") app.get("/", (c) => c.html(String(file.source)));
  else app.get(`/${file.fileName}`, (c) => c.body(file.code, 200, { "content-type": "text/javascript" }));
}

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Open http://127.0.0.1:${port}`),
);
