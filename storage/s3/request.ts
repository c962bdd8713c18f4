import { AwsV4Signer } from "aws4fetch";
import { messageOf, RunError } from "../../contracts/errors.js";
import { sha256 } from "../content.js";
import type { S3Settings } from "./settings.js";
import { textOf } from "./xml.js";

/** A request is aborted once no bytes have arrived for this long. */
const IDLE_TIMEOUT_MS = 10_000;
/** `fetch` does not report an upload's progress, so one gets the time that it would take at 256 KiB/s. */
const UPLOAD_BYTES_PER_MS = 256;

const REMEDIES: Record<string, string> = {
  NoSuchBucket: "Create the bucket, or correct its name.",
  InvalidAccessKeyId: "Check the access key's id.",
  SignatureDoesNotMatch: "Check the secret access key.",
  ExpiredToken: "Renew the session token.",
  AccessDenied: "The credentials need s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket.",
  PermanentRedirect: "Check the region.",
  AuthorizationHeaderMalformed: "Check the region.",
  RequestTimeTooSkewed: "Check this machine's clock.",
};

async function signAndSend(s3: S3Settings, method: string, path: string, body?: Uint8Array): Promise<[number, Buffer]> {
  const credentials = await s3.credentials();
  // An error about a malformed header would quote it.
  if (!/^[!-~]+$/.test(`${credentials.accessKeyId}${credentials.sessionToken ?? ""}`)) {
    throw new Error("the access key's id or the session token has a space or a line break in it");
  }
  const { url, headers } = await new AwsV4Signer({
    accessKeyId: credentials.accessKeyId,
    secretAccessKey: credentials.secretAccessKey,
    sessionToken: credentials.sessionToken,
    service: "s3",
    region: s3.region,
    method,
    url: s3.url + path,
    // With the body's hash signed, the store refuses an upload that was damaged on the way.
    headers: { "x-amz-content-sha256": sha256(body ?? "") },
  }).sign();

  const timeout = new AbortController();
  const allowedMs = IDLE_TIMEOUT_MS + Math.round((body?.length ?? 0) / UPLOAD_BYTES_PER_MS);
  const timer = setTimeout(
    () => timeout.abort(new Error(`no answer for ${Math.round(allowedMs / 1000)} s`)),
    allowedMs,
  );
  try {
    const response = await fetch(url, { method, headers, body, redirect: "manual", signal: timeout.signal });
    const chunks: Uint8Array[] = [];
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      timer.refresh();
    }
    return [response.status, Buffer.concat(chunks)];
  } finally {
    clearTimeout(timer);
  }
}

/** Returns the reply's body, or `undefined` if there is no such key. */
export async function request(
  s3: S3Settings,
  method: string,
  path: string,
  body?: Uint8Array,
): Promise<Buffer | undefined> {
  const store = `${s3.name} at ${new URL(s3.url).origin}`;
  const [status, reply] = await signAndSend(s3, method, path, body).catch((error: Error) => {
    if (RunError.is(error)) throw error;
    throw new Error(`${store} did not answer: ${messageOf(error.cause ?? error) || messageOf(error)}`);
  });
  if (status < 300) return reply;
  // Only the code is passed on: the rest of an error's body can quote the request, with its token.
  const code = textOf(reply.toString(), "Code")?.match(/^\w{1,64}$/)?.[0];
  if (code === "NoSuchKey" && method !== "PUT") return undefined;
  const remedy = code !== undefined && Object.hasOwn(REMEDIES, code) ? ` ${REMEDIES[code]}` : "";
  throw new Error(`${store} answered ${method} with ${status}${code === undefined ? "" : ` ${code}`}.${remedy}`);
}
