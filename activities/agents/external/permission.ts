import { randomUUID } from "node:crypto";
import type {
  PermissionOption,
  RequestPermissionOutcome,
  RequestPermissionResponse,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { canonicalJson, type JsonObject } from "../../../contracts/json.js";
import { clip } from "../../../contracts/text.js";
import { sha256 } from "../../../storage/content.js";
import type { Redactor } from "../../redactor.js";

const TITLE_BYTES = 1_000;

/** An agent's request for permission. The agent waits for `response`, and only the first answer counts. */
export class Permission {
  readonly id = randomUUID();
  readonly fingerprint: string;
  readonly title: string;
  /** The call, as the approver sees it. */
  readonly details: unknown;
  readonly response: Promise<RequestPermissionResponse>;
  private respond!: (outcome: RequestPermissionOutcome) => void;

  constructor(
    { title, name, kind, rawInput, content, locations }: ToolCallUpdate,
    private readonly options: readonly PermissionOption[],
    redactor: Redactor,
  ) {
    // The fingerprint leaves out the call's id, since a reloaded session gives the same call another id.
    const call: JsonObject = JSON.parse(JSON.stringify({ title, name, kind, input: rawInput, content, locations }));
    this.fingerprint = sha256(canonicalJson(call));
    this.details = redactor.maskJson(call, true);
    this.title = clip(redactor.mask(title || name || "a tool call"), TITLE_BYTES);
    this.response = new Promise((resolve) => {
      this.respond = (outcome) => resolve({ outcome });
    });
  }

  /** "Always" is never chosen: it would allow calls that nobody has seen, and agents write it into their settings. */
  get canBeAllowed(): boolean {
    return this.options.some(({ kind }) => kind === "allow_once");
  }

  answer(allowed: boolean): void {
    const option = this.options.find(({ kind }) => kind === (allowed ? "allow_once" : "reject_once"));
    if (option === undefined) this.cancel();
    else this.respond({ outcome: "selected", optionId: option.optionId });
  }

  cancel(): void {
    this.respond({ outcome: "cancelled" });
  }
}
