import type { Payload } from "@temporalio/common";
import proto from "@temporalio/proto";

const PayloadProto = proto.temporal.api.common.v1.Payload;

/** A payload with its metadata, as protobuf. */
export const payloadToBytes = (payload: Payload): Uint8Array => PayloadProto.encode(payload).finish();

export const payloadFromBytes = (bytes: Uint8Array): Payload => PayloadProto.decode(bytes);
