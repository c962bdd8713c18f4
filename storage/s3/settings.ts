import { setTimeout } from "node:timers/promises";
import { RunError } from "../../contracts/errors.js";

export interface S3Config {
  bucket: string;
  /** Where in the bucket Perdure's keys start. */
  prefix?: string;
  /** Default: `AWS_REGION`, `AWS_DEFAULT_REGION`, then `us-east-1`. */
  region?: string;
  /** The URL of a compatible store. Default: `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, then Amazon's own. */
  endpoint?: string;
  /** A function is called for each request. Default: the keys in the environment, then AWS's credential chain. */
  credentials?: S3Credentials | (() => Promise<S3Credentials>);
}

export interface S3Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface S3Settings {
  /** As in `s3://bucket`, for messages. */
  name: string;
  /** The bucket's URL, ending in `/`. */
  url: string;
  /** Empty, or ending in `/`. */
  prefix: string;
  region: string;
  credentials(): Promise<S3Credentials>;
}

const invalid = (message: string): RunError => new RunError("storage_invalid", message);

const SETTINGS: readonly (keyof S3Config)[] = ["bucket", "prefix", "region", "endpoint", "credentials"];

function credentialsFrom(given: S3Config["credentials"]): S3Settings["credentials"] {
  if (typeof given === "function") return given;
  // The chain reads these variables too, but would prefer AWS_PROFILE to them.
  const { env } = process;
  const { accessKeyId, secretAccessKey, sessionToken } = given ?? {
    accessKeyId: env.AWS_ACCESS_KEY_ID,
    secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
    sessionToken: env.AWS_SESSION_TOKEN || undefined,
  };
  if (accessKeyId && secretAccessKey) return async () => ({ accessKeyId, secretAccessKey, sessionToken });
  if (given)
    throw invalid("S3 storage has no credentials: `s3.credentials` needs an accessKeyId and a secretAccessKey.");
  if (!accessKeyId && !secretAccessKey) return defaultChain();
  throw invalid("S3 storage has no credentials: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.");
}

/** AWS's default credential chain, which caches and refreshes what it finds. It is loaded at the first request. */
function defaultChain(): S3Settings["credentials"] {
  let chain: Promise<S3Settings["credentials"]> | undefined;
  let hasWorked = false;
  return async () => {
    chain ??= import("@aws-sdk/credential-provider-node").then(({ defaultProvider }) => defaultProvider());
    const lookup = (await chain)().catch(() => {
      // The chain's own error is dropped, since it can quote a command line or a reply that holds a secret.
      // A failed refresh is an outage, which callers wait out. A chain that has never worked is a wrong setting.
      if (hasWorked) throw new Error("AWS's credential chain could not refresh the credentials");
      throw invalid(
        "S3 storage has no credentials, and AWS's credential chain gave none. Give this machine an IAM role, or set " +
          "AWS_PROFILE, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or `s3.credentials`. " +
          "`aws sts get-caller-identity` shows why a profile or a role fails, or cannot be reached.",
      );
    });
    const credentials = await Promise.race([lookup, setTimeout(10_000, undefined, { ref: false })]);
    if (credentials === undefined) {
      // The chain would have the next request wait for the same lookup, which may never end.
      chain = undefined;
      throw new Error("AWS's credential chain gave no answer for 10 s");
    }
    hasWorked = true;
    return credentials;
  };
}

function bucketUrl(bucket: string, region: string, endpoint: string | undefined): string {
  if (!endpoint) {
    const host = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
    // Amazon's certificate covers one label, so a bucket with a dot cannot be part of the host.
    return bucket.includes(".") ? `https://${host}/${bucket}/` : `https://${bucket}.${host}/`;
  }
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw invalid("the S3 endpoint must be an http:// or https:// URL, with no credentials in it.");
  }
  return `${url.origin}${url.pathname.replace(/\/*$/, "/")}${bucket}/`;
}

export function s3Settings(config: S3Config): S3Settings {
  const { env } = process;
  // A misspelled `endpoint` would send the data to Amazon.
  const unknown = Object.keys(config).find((key) => !SETTINGS.some((setting) => setting === key));
  if (unknown !== undefined) throw invalid(`\`s3\` has no setting "${unknown}". Settings: ${SETTINGS.join(", ")}.`);
  const { bucket } = config;
  if (typeof bucket !== "string" || !/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(bucket)) {
    throw invalid("the S3 bucket's name must be 3 to 63 lower-case letters, digits, dots and hyphens.");
  }
  const segments = (config.prefix ?? "").split("/").filter((segment) => segment !== "");
  if (!segments.every((segment) => /^(?!\.+$)[\w.-]+$/.test(segment))) {
    throw invalid('the S3 prefix must be letters, digits, ".", "_" and "-", joined by "/".');
  }
  const region = config.region || env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
  if (!/^[\w-]+$/.test(region)) throw invalid(`${JSON.stringify(region)} is not an S3 region, such as "eu-west-1".`);
  return {
    name: `s3://${bucket}`,
    url: bucketUrl(bucket, region, config.endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL),
    prefix: segments.map((segment) => `${segment}/`).join(""),
    region,
    credentials: credentialsFrom(config.credentials),
  };
}
