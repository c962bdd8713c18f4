// The bodies of a codec server's requests and replies are the message `Payloads`, in protobuf's JSON form.
import type { Payload } from "@temporalio/common";
import proto from "@temporalio/proto";
import { z } from "zod";

const PayloadProto = proto.temporal.api.common.v1.Payload;

const bytes = z.string().regex(/^[\w+/-]*={0,2}$/, "it must be base64");

/** Fields that it does not know are dropped, since the Web UI and the CLI spell some differently. */
export const payloadsBody = z.object({
  payloads: z
    .array(
      z.object({
        metadata: z.record(z.string(), bytes).nullish(),
        data: bytes.nullish(),
        externalPayloads: z.array(z.object({ sizeBytes: z.coerce.number().optional() })).nullish(),
      }),
    )
    .default([]),
});

export type PayloadJson = z.output<typeof payloadsBody>["payloads"][number];

export function payloadFromJson({ metadata, data, externalPayloads }: PayloadJson): Payload {
  const entries = Object.entries(metadata ?? {}).map(([key, value]) => [key, Buffer.from(value, "base64")]);
  return PayloadProto.fromObject({
    metadata: Object.fromEntries(entries),
    data: Buffer.from(data ?? "", "base64"),
    externalPayloads,
  });
}

export const payloadToJson = (payload: Payload): object =>
  PayloadProto.toObject(PayloadProto.create(payload), { bytes: String, longs: String });
