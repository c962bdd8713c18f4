import { executeChild } from "@temporalio/workflow";

export async function callPerdure(taskQueue) {
  const envelope = await executeChild("flow", { taskQueue, args: ["child"] });
  return envelope.outputs.result;
}
