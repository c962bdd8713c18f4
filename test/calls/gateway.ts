import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createSecureServer, type IncomingHttpHeaders } from "node:http2";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { programPath } from "../support/programs.js";

/** A gateway to the server, as Temporal Cloud has: it speaks TLS, wants an API key, and counts heartbeats. */
export async function startGateway(target: string, folder: string, apiKey: string) {
  const [key, cert] = [join(folder, "key.pem"), join(folder, "cert.pem")];
  const subject = "-subj /CN=gateway -addext subjectAltName=DNS:gateway -addext basicConstraints=CA:FALSE";
  const request = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 ${subject}`.split(" ");
  execFileSync(programPath("openssl"), [...request, "-keyout", key, "-out", cert], { stdio: "ignore" });

  const upstream = connect(`http://${target}`).on("error", () => {});
  const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) });
  const gateway = {
    cert,
    address: "",
    heartbeats: 0,
    /** While this is set, heartbeats wait for it. */
    held: undefined as Promise<unknown> | undefined,
    close() {
      upstream.destroy();
      server.close();
    },
  };
  server.on("stream", async (stream, headers: IncomingHttpHeaders) => {
    stream.on("error", () => {});
    const path = String(headers[":path"]);
    if (headers.authorization !== `Bearer ${apiKey}` && !path.endsWith("/GetSystemInfo"))
      return stream.respond({ "content-type": "application/grpc", "grpc-status": "16" }, { endStream: true });
    if (path.endsWith("/RecordActivityTaskHeartbeat")) {
      gateway.heartbeats++;
      await gateway.held;
    }
    if (upstream.destroyed) return;
    const forwarded = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => stream.close());
    stream.on("close", () => forwarded.close(8)).pipe(forwarded);
    forwarded.on("response", (reply) => {
      if (stream.destroyed || stream.closed) return;
      if ("grpc-status" in reply) return stream.respond(reply, { endStream: true });
      let trailers = {};
      forwarded.on("trailers", (sent) => (trailers = sent));
      stream.respond(reply, { waitForTrailers: true });
      forwarded.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  gateway.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return gateway;
}
