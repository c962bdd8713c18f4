import { randomBytes } from "node:crypto";
import { openConnection } from "../../client/connection.js";
import { createClient } from "../../client/create-client.js";
import { messageOf } from "../../contracts/errors.js";
import { type Identity, PERMISSIONS } from "../../contracts/identity.js";
import type { Handler } from "../../http/create-handler.js";
import { checkIdentity } from "../../http/identity.js";
import type { Config } from "../../worker/config.js";
import { noteError, UsageError } from "../exit.js";
import type { AcquiredServer } from "../server.js";
import { DEFAULT_PORT } from "./default-port.js";
import { listen } from "./listen.js";
import { tokenHandler } from "./token-handler.js";

/** The HTTP handler of `perdure dev`. */
export interface DevSite {
  origin: string;
  /** Of the developer, who may do everything. It lasts as long as the command. */
  token: string;
  /** Takes up the config and the workflows of code that has just loaded. A faulty `serve` is reported, and changes nothing. */
  update(config: Config, workflows: readonly string[]): void;
  close(): Promise<void>;
}

const randomSecret = (): string => randomBytes(24).toString("base64url");

/** Serves on 127.0.0.1. Without a `port`, it takes the usual one, or else any that is free. */
export async function openDevSite(
  server: AcquiredServer,
  { port, ...person }: { port?: number } & Pick<Identity, "who" | "roles">,
): Promise<DevSite> {
  checkIdentity("--who and --role", { ...person, can: [] });
  const { namespace, taskQueue, home } = server;
  const { connection, close } = openConnection(server.connection);
  const token = randomSecret();
  // The worker is in this process, so a hook's `approvalLink` works with no setting.
  process.env.PERDURE_LINK_SECRET ||= randomSecret();

  const handlerFor = ({ storage, codecs, serve = {} }: Config, workflows: readonly string[]): Handler => {
    const client = createClient({ connection, namespace, taskQueue, home, storage, codecs });
    const tokens = [...(serve.tokens ?? []).filter((entry) => entry.token), { token, ...person, can: PERMISSIONS }];
    return tokenHandler(client, {
      ...serve,
      tokens,
      workflows,
      basePath: undefined,
      webUiUrl: server.uiUrl ?? serve.webUiUrl,
    });
  };
  let handler = handlerFor({}, []);
  const listenAt = (port: number) => listen({ host: "127.0.0.1", port }, (request) => handler(request));
  const http = await listenAt(port ?? DEFAULT_PORT).catch((error) => {
    if (port === undefined) return listenAt(0);
    throw new UsageError(`cannot listen at the port ${port}: ${messageOf(error)}`);
  });
  process.env.PERDURE_URL ||= http.origin;

  return {
    origin: http.origin,
    token,
    update(config, workflows) {
      try {
        handler = handlerFor(config, workflows);
      } catch (error) {
        noteError(error);
      }
    },
    close: () => http.close().finally(close),
  };
}
