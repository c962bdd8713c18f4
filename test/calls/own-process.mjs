// A user's own program, which makes its connection, changes its API key, and hands it to `createWorker`.
import { readFileSync } from "node:fs";
import { NativeConnection } from "@temporalio/worker";
import { createWorker } from "perdure/worker";

process.on("disconnect", () => process.exit(1));
const { gateway, ...options } = JSON.parse(process.argv[2]);
const tls = { serverNameOverride: "gateway", serverRootCACertificate: readFileSync(gateway.cert) };
const connection = await NativeConnection.connect({ address: gateway.address, tls, apiKey: "expired" });
await connection.setApiKey(gateway.apiKey);
const running = (await createWorker({ ...options, connection })).run();
process.send("ready");
await running;
process.exit(0);
