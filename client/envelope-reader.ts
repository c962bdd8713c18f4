import type { Envelope, TaskFailure } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import type { ClientContext } from "./context.js";
import type { IndexedRoot } from "./find-roots.js";
import { readEnvelope } from "./status.js";
import { childTaskFailure, describeRaw, ownTaskFailure } from "./task-failure.js";

/** Reads the envelopes of many roots, each once, for one listing. */
export class EnvelopeReader {
  private readonly envelopes = new Map<string, Promise<Envelope | undefined>>();
  private readonly probes = new Map<string | undefined, IndexedRoot>();

  /** `ignores` selects the errors for which `read` returns `undefined`, so that they do not fail the listing. */
  constructor(
    private readonly context: ClientContext,
    private readonly ignores: (error: RunError) => boolean,
  ) {}

  read({ runId }: IndexedRoot): Promise<Envelope | undefined> {
    const envelope =
      this.envelopes.get(runId) ??
      readEnvelope(this.context, runId).catch((error) =>
        RunError.is(error) && this.ignores(error) ? undefined : Promise.reject(error),
      );
    this.envelopes.set(runId, envelope);
    return envelope;
  }

  /** Returns why a task of the run keeps failing, if one does. It needs no query. */
  async taskFailure({ runId }: IndexedRoot): Promise<TaskFailure | undefined> {
    const described = await describeRaw(this.context, { workflowId: runId });
    return (await ownTaskFailure(this.context, described)) ?? childTaskFailure(this.context, described);
  }

  /** Runs that are pinned to one version have the same workers, so only the first of them is queried. */
  async lacksWorker(root: IndexedRoot): Promise<boolean> {
    const probe = this.probes.get(root.version) ?? root;
    this.probes.set(root.version, probe);
    return (await this.read(probe))?.status_detail === "no_worker";
  }
}
