// Follows one URL as many viewers, in a process of its own so that its work is not counted as the handler's.
import { once } from "node:events";
import { get } from "node:http";

const [url, count] = process.argv.slice(2);
const messages = Array.from({ length: Number(count) }, () => 0);

await Promise.all(
  messages.map(async (_, viewer) => {
    const [response] = await once(get(url), "response");
    response.on("data", () => messages[viewer]++);
    await once(response, "data");
  }),
);
process.on("message", () => process.send(Math.min(...messages)));
process.on("disconnect", () => process.exit());
process.send("following");
