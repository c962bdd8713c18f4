import {
  condition,
  executeChild,
  getExternalWorkflowHandle,
  setDefaultSignalHandler,
  workflowInfo,
} from "@temporalio/workflow";

export async function sender(): Promise<void> {
  await getExternalWorkflowHandle(workflowInfo().parent?.workflowId as string).signal("perdure.own");
}

/** Returns the names of the signals that it was sent. */
export async function signalled(): Promise<string[]> {
  const names: string[] = [];
  setDefaultSignalHandler((name) => void names.push(name));
  await condition(() => names.includes("good"));
  if (!names.includes("bad")) await executeChild(sender);
  return names;
}
