export const DEFAULT_TASK_QUEUE = "perdure";

/** The names that any Temporal client may use. */
export const wire = {
  /** Query: the envelope. */
  result: "result",
  /** Signal: a `Decision`. */
  approve: "approve",
  /** Signal: a `ResumeEvent`. */
  resume: "resume",
  /** Update: a `Decision` or a `ResumeEvent`, giving a `Receipt`. */
  answer: "answer",
  /** Signals, with no argument: start no new step; go on. */
  pause: "pause",
  unpause: "unpause",
  /** Memo of a cancelled run: a compact envelope. */
  envelopeMemo: "envelope",
  /** Keyword search attribute of a root: its envelope's `status`. */
  statusAttribute: "PerdureStatus",
  /** Keyword search attribute of a root and all its children: the root's id. */
  rootAttribute: "PerdureRoot",
  /** KeywordList search attribute of a root: an entry for each of its tags. */
  tagsAttribute: "PerdureTags",
} as const;

/** The names that Perdure's own client and workflows use. Old bundles keep answering to them. */
export const internalWire = {
  /** The update `wire.answer`, by the name that every bundle has. It is also sent to the child that holds the gate. */
  answer: "perdure.answer",
  /** Query, on a root: a step's path, giving its open `PendingGate` or `null`. Cheaper than `result`. */
  gate: "perdure.gate",
  /** Query: whether the run is paused. A bundle that cannot pause lacks it. */
  paused: "perdure.paused",
  /** Query, on a root: the id of one of its first events, giving the `Receipt` that says what became of it, or `null`. */
  receipt: "perdure.receipt",
  /** Signal between the workflows of one run. */
  message: "perdure.message",
  /** Signal: why the cancellation that follows was asked for. */
  cancelReason: "perdure.cancelReason",
  /** Begins the name of the signal that a worker delivers in place of one that it has refused. The rest says why. */
  refusalPrefix: "perdure.refusal: ",
  /** Memo of a child: the root's id. */
  rootMemo: "perdure.root",
  /** Memo of a detached subworkflow: the id of the root or the child that started it. Earlier releases' clients read it. */
  detachedMemo: "perdure.detachedFrom",
  /** Memo of a run that an event has started: tells that call from others that tried at the same time. */
  starterMemo: "perdure.starter",
  /** Memo of a run that answers a message of a chat: which message that is. */
  chatMemo: "perdure.chat",
  /** Memo of a retry: what it was asked to do. */
  retryMemo: "perdure.retry",
  /** Memo of a root that has continued as new: when its first history started. */
  startedMemo: "perdure.startedAt",
  /** Memo of a root: its tags, exactly. */
  tagsMemo: "perdure.tags",
  /** Memo of a root: a `ListedDetail`, or "" once that has ceased to hold. */
  detailMemo: "perdure.detail",
  /** The prefix of the workflow types that are Perdure's own machinery, and no user's run. */
  systemPrefix: "perdure.",
} as const;

/** The list query that hides children, Perdure's own workflows, and the earlier histories of a run. */
export const RUNS_QUERY: string = [
  // A run that another workflow has started has a parent, and a run that no worker has taken has no status.
  `(ParentWorkflowId IS NULL OR ${wire.statusAttribute} IS NOT NULL)`,
  `WorkflowType NOT STARTS_WITH "${internalWire.systemPrefix}"`,
  'ExecutionStatus != "ContinuedAsNew"',
].join(" AND ");
