// CommonJS, because Temporal loads a payload converter with `require`. It is also bundled into the sandbox.
import common = require("@temporalio/common");

/**
 * Writes the same bytes as Temporal's JSON converter, but with the native UTF-8 encoder. Temporal's is written in
 * JavaScript, and takes seconds for a large value, which is longer than workflow code may run without yielding.
 */
class NativeJsonConverter extends common.JsonPayloadConverter {
  override toPayload(value: unknown): common.Payload | undefined {
    const metadata = super.toPayload(null)?.metadata;
    try {
      const json = JSON.stringify(value);
      return json === undefined ? undefined : { metadata, data: new TextEncoder().encode(json) };
    } catch {
      return undefined;
    }
  }

  override fromPayload<T>(payload: common.Payload): T {
    return payload.data ? JSON.parse(new TextDecoder().decode(payload.data)) : super.fromPayload(payload);
  }
}

const payloadConverter: common.PayloadConverter = new common.CompositePayloadConverter(
  new common.UndefinedPayloadConverter(),
  new common.BinaryPayloadConverter(),
  new NativeJsonConverter(),
);

export = { payloadConverter };
