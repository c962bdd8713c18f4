// Relies on: `NativeConnection.connectConfigured`, through which @temporalio/worker makes every connection, with the
// options as its plugins left them.
//
// The heartbeat thread needs a connection of its own, and a `NativeConnection` can neither be passed to a thread nor
// asked for its options. So from when this module is loaded, the options of each connection are noted as it is made,
// and as its credentials change. What a connection does is untouched.
import { NativeConnection, type NativeConnectionOptions } from "@temporalio/worker";

type Listener = (options: NativeConnectionOptions) => void;

const known = new WeakMap<NativeConnection, { options: NativeConnectionOptions; listeners: Set<Listener> }>();

const statics = NativeConnection as unknown as {
  connectConfigured(options: NativeConnectionOptions): Promise<NativeConnection>;
};
const { connectConfigured } = statics;
statics.connectConfigured = async function (options) {
  const connection = await connectConfigured.call(this, options);
  known.set(connection, { options, listeners: new Set() });
  return connection;
};

function change(connection: NativeConnection, changed: NativeConnectionOptions): void {
  const entry = known.get(connection);
  if (entry === undefined) return;
  entry.options = { ...entry.options, ...changed };
  for (const listener of entry.listeners) listener(entry.options);
}

const { setApiKey, setMetadata } = NativeConnection.prototype;
NativeConnection.prototype.setApiKey = function (apiKey) {
  change(this, { apiKey });
  return setApiKey.call(this, apiKey);
};
NativeConnection.prototype.setMetadata = function (metadata) {
  change(this, { metadata });
  return setMetadata.call(this, metadata);
};

/**
 * Calls `listener` with a connection's options, now and whenever they change, until the returned function is called.
 * Returns `undefined` for a connection that was made before this module was loaded, or by another copy of the SDK.
 */
export function followOptions(connection: NativeConnection, listener: Listener): (() => void) | undefined {
  const entry = known.get(connection);
  if (entry === undefined) return undefined;
  entry.listeners.add(listener);
  listener(entry.options);
  return () => void entry.listeners.delete(listener);
}
