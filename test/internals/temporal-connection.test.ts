// @module-tag temporal
import { NativeConnection } from "@temporalio/worker";
import { expect, test } from "vitest";
import { followOptions } from "../../dist/internals/temporal-connection.js";
import { sharedServerAddress } from "../support/tagged.js";

test("a connection's options are known as its plugins left them, and as they change", async () => {
  const address = sharedServerAddress();
  const plugin = { name: "address", configureNativeConnection: (options: object) => ({ ...options, address }) };
  const connection = await NativeConnection.connect({ plugins: [plugin] });
  const seen: object[] = [];
  const unfollow = followOptions(connection, (options) => seen.push(options));
  await connection.setMetadata({ tenant: "a" });
  await connection.setApiKey("new");
  unfollow?.();
  await connection.setApiKey("unseen");
  await connection.close();
  expect(seen).toMatchObject([{ address }, { address, metadata: { tenant: "a" } }, { address, apiKey: "new" }]);
});
