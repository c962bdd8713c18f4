// Relies on: the protected `handleActivation` of @temporalio/worker's `Worker`, the functions with which it fetches and
// decodes payloads, and the jobs and commands that it exchanges with Temporal's core.
//
// The SDK decodes all the payloads of a workflow task together, and fails the task if it cannot decode one. A signal is
// in history for good, so one bad signal would fail every task from then on. No interceptor runs early enough to prevent
// that. This worker therefore has each message judged by itself, before the SDK sees it, and takes out what is refused.
//
// A verdict depends on the worker's keys, codecs and storage, and a replay must not. So a refusal is recorded in history,
// with a patch marker, and a replay judges nothing: it refuses what has a marker, and needs all the rest to decode.
import { ApplicationFailure, type LoadedDataConverter, type Payload } from "@temporalio/common";
import {
  decode,
  decodeExternalStorageReferences,
  encodeErrorToFailure,
  encodeToPayload,
  externalStorageRetrieveVisitOptions,
  visit,
  walkWorkflowActivation,
} from "@temporalio/common/internal/internal-non-workflow";
import proto, { type coresdk } from "@temporalio/proto";
import type { Worker } from "@temporalio/worker";
import { UNDECODABLE_INPUT } from "../contracts/run-options.js";
import { internalWire } from "../contracts/wire.js";
import { WorkerForLateQueries } from "./temporal-late-queries.js";

type Job = coresdk.workflow_activation.IWorkflowActivationJob;
type Start = coresdk.workflow_activation.IInitializeWorkflow;
type Command = coresdk.workflow_commands.IWorkflowCommand;
type Handle = Worker["handleActivation"];

const Completion = proto.coresdk.workflow_completion.WorkflowActivationCompletion;
const { CONTINUE_AS_NEW_INITIATOR_WORKFLOW } = proto.temporal.api.enums.v1.ContinueAsNewInitiator;

/** The identity under which the server delivers a signal from one workflow to another. */
const FROM_WORKFLOW = "history-service";

/** Something that was sent to a workflow. */
export interface Message {
  kind: "signal" | "update" | "query" | "input";
  /** For an input, the workflow's type. */
  name: string;
  /** Fetches its payloads from storage, if they are there, and runs the codecs on them. */
  payloads(): Promise<Payload[]>;
}

/** Returns why a message is refused, or `undefined` to leave it to the SDK. */
export type Judge = (message: Message, converter: LoadedDataConverter) => Promise<string | undefined>;

/** A job that brings a message. */
interface Arrival extends Message {
  /** Names the marker of its refusal. An update or a query that is refused leaves nothing in history. */
  marker?: string;
  /** Changes the job so that the workflow hears of the refusal, or returns the command that answers in its place. */
  refuse(text: string): Promise<Command | undefined>;
}

/** What a workflow of Perdure's has written is never bad. If it does not decode, the fault is the worker's. */
function isFromPerdure({ initializeWorkflow: start, signalWorkflow: signal }: Job): boolean {
  if (signal) return signal.identity === FROM_WORKFLOW && !!signal.signalName?.startsWith(internalWire.systemPrefix);
  return (
    start?.continuedInitiator === CONTINUE_AS_NEW_INITIATOR_WORKFLOW || !!start?.memo?.fields?.[internalWire.rootMemo]
  );
}

/** Returns a class to use in place of Temporal's `Worker`, to serve and to replay. */
export function workerThatRefuses(judge: Judge): typeof Worker {
  return class extends WorkerForLateQueries {
    protected override async handleActivation(...[workflow, task]: Parameters<Handle>): ReturnType<Handle> {
      const { activation } = task;
      const start = activation.jobs[0]?.initializeWorkflow;
      const workflowId = workflow?.info.workflowId ?? start?.workflowId ?? "";
      if (start && !isFromPerdure({ initializeWorkflow: start })) await this.dropUnreadableExtras(start);

      const commands: Command[] = [];
      for (const job of [...activation.jobs]) {
        const arrival = isFromPerdure(job) ? undefined : this.arrivalIn(job, workflowId);
        if (arrival === undefined) continue;
        const { kind, name, marker } = arrival;
        const recorded =
          marker !== undefined && activation.jobs.some((each) => each.notifyHasPatch?.patchId === marker);
        if (activation.isReplaying && kind !== "query" && !recorded) continue;
        const reason =
          (await judge(arrival, this.converter)) ?? (recorded ? "it could not be decoded then" : undefined);
        if (reason === undefined) continue;

        const text = `refused the ${kind === "input" ? "run's input" : `${kind} ${JSON.stringify(name)}`}: ${reason}`;
        // If a codec is down, the SDK fails the task for the same reason, and it is tried again.
        const answer = await arrival.refuse(text).catch(() => null);
        if (answer === null) continue;
        if (!recorded) this.logger.warn(text, { workflowId });
        if (marker !== undefined) commands.push({ setPatchMarker: { patchId: marker } });
        if (answer === undefined) continue;
        commands.push(answer);
        activation.jobs.splice(activation.jobs.indexOf(job), 1);
      }
      if (commands.length === 0) return super.handleActivation(workflow, task);

      const idle = Completion.encodeDelimited({ runId: activation.runId, successful: {} }).finish();
      const { state, output } =
        activation.jobs.length > 0
          ? await super.handleActivation(workflow, task)
          : { state: workflow, output: { close: false, completion: idle } };
      const completion = Completion.decodeDelimited(output.completion ?? idle);
      completion.successful?.commands?.unshift(...commands);
      return { state, output: { ...output, completion: Completion.encodeDelimited(completion).finish() } };
    }

    private get converter(): LoadedDataConverter {
      return this.options.loadedDataConverter;
    }

    private arrivalIn(job: Job, workflowId: string): Arrival | undefined {
      const { signalWorkflow: signal, doUpdate: update, queryWorkflow: query, initializeWorkflow: start } = job;
      const context = { type: "workflow", namespace: this.options.namespace, workflowId } as const;
      const failure = (text: string) =>
        encodeErrorToFailure(
          this.converter,
          Object.assign(ApplicationFailure.nonRetryable(text, "input_invalid"), { stack: "" }),
          context,
        );
      if (signal) {
        return {
          kind: "signal",
          name: signal.signalName ?? "",
          marker: `perdure-refused-${signal.originatingEventId}`,
          payloads: () => this.read(workflowId, signal.input, signal.headers),
          // Every bundle logs the name of a signal that it does not know.
          refuse: async (text) =>
            void Object.assign(signal, { signalName: internalWire.refusalPrefix + text, input: [], headers: {} }),
        };
      }
      if (update) {
        const { name, protocolInstanceId, input, headers } = update;
        return {
          kind: "update",
          name: name ?? "",
          payloads: () => this.read(workflowId, input, headers),
          refuse: async (text) => ({ updateResponse: { protocolInstanceId, rejected: await failure(text) } }),
        };
      }
      if (query) {
        return {
          kind: "query",
          name: query.queryType ?? "",
          payloads: () => this.read(workflowId, query.arguments, query.headers),
          refuse: async (text) => ({ respondToQuery: { queryId: query.queryId, failed: await failure(text) } }),
        };
      }
      if (!start) return undefined;
      return {
        kind: "input",
        name: start.workflowType ?? "",
        marker: "perdure-refused-input",
        payloads: () => this.read(workflowId, start.arguments, start.headers),
        // Every bundle fails a run that has an option that it does not know.
        refuse: async (text) => {
          const args = [null, { [UNDECODABLE_INPUT]: text }].map((each) =>
            encodeToPayload(this.converter, each, context),
          );
          Object.assign(start, { arguments: await Promise.all(args), headers: {} });
          return undefined;
        },
      };
    }

    /** What is fetched replaces its reference in `input`, so that the SDK does not fetch it again. */
    private async read(workflowId: string, input?: Payload[] | null, headers?: Start["headers"]): Promise<Payload[]> {
      const { converter, driverOperationLimit, options } = this;
      const { externalStorage, payloadCodecs } = converter;
      const context = { type: "workflow", namespace: options.namespace, workflowId } as const;
      const signal = { input: input ?? [], headers: { ...headers } };
      const holder = { jobs: [{ signalWorkflow: signal }] };
      await decodeExternalStorageReferences(holder, walkWorkflowActivation, converter, { initialContext: context });
      const retrieval = { externalStorage, payloadCache: options.payloadCache, driverOperationLimit };
      await visit(holder, walkWorkflowActivation, externalStorageRetrieveVisitOptions(retrieval));
      input?.splice(0, input.length, ...signal.input);
      return decode(payloadCodecs, signal.input, context);
    }

    /** The SDK also decodes a start's memo, and how a schedule's last run ended. A run needs neither. */
    private async dropUnreadableExtras(start: Start): Promise<void> {
      const isReadable = (payloads: Payload[]): Promise<boolean> =>
        this.read(start.workflowId ?? "", payloads)
          .then((decoded) => decoded.map((each) => this.converter.payloadConverter.fromPayload(each)))
          .then(
            () => true,
            () => false,
          );
      const fields = start.memo?.fields ?? {};
      for (const [key, payload] of Object.entries(fields)) if (!(await isReadable([payload]))) delete fields[key];
      const lastResult = start.lastCompletionResult?.payloads;
      if (lastResult?.length && !(await isReadable(lastResult))) start.lastCompletionResult = null;
    }
  };
}
