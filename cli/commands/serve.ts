import { type Command, Option } from "commander";
import { messageOf } from "../../contracts/errors.js";
import { loadConfig } from "../../worker/config.js";
import { withClientOf } from "../connect.js";
import { UsageError } from "../exit.js";
import { exitCodeOfStop, interruption, whenAborted } from "../interrupt.js";
import { note } from "../print.js";
import { DEFAULT_PORT } from "../serve/default-port.js";
import { withServer } from "../server.js";

const NO_CALLERS = `nobody could call the server. Give it tokens, or an authenticate function, in perdure.config.ts:
  serve: { tokens: [{ token: process.env.OPS_TOKEN, who: "ops", can: ["read", "approve"] }] }`;

export default function serve(command: Command): void {
  command
    .summary("serve the HTTP API and the console")
    .description(
      "Serve the HTTP API and the console to the callers that the config's `serve` names. It runs no worker.",
    )
    .addOption(
      new Option("--listen <[address:]port>", "where to listen")
        .env("PERDURE_LISTEN")
        .default(`127.0.0.1:${DEFAULT_PORT}`),
    )
    .action(async (flags) => {
      const [{ readListener }, { listen }, { tokenHandler }, config] = await Promise.all([
        import("../../worker/telemetry/options.js"),
        import("../serve/listen.js"),
        import("../serve/token-handler.js"),
        loadConfig(),
      ]);
      const listener = readListener("server's", flags.listen || DEFAULT_PORT);
      const { serve: settings = {} } = config;
      if (!settings.tokens?.length && settings.authenticate === undefined) throw new UsageError(NO_CALLERS);

      await withServer((server) =>
        withClientOf(server, config, async ({ client }) => {
          const stopped = interruption();
          const handler = tokenHandler(client, { webUiUrl: server.uiUrl, ...settings });
          const http = await listen(listener, handler).catch((error) => {
            throw new UsageError(`cannot listen at ${listener.address}: ${messageOf(error)}`);
          });
          note(`Serving the task queue "${server.taskQueue}" at ${http.origin}${settings.basePath ?? ""}`);
          await whenAborted(stopped);
          await http.close();
          process.exitCode = exitCodeOfStop(stopped);
        }),
      );
    });
}
