// A team's own Temporal code, which knows nothing of Perdure.
import { condition, defineSignal, executeChild, setHandler } from "@temporalio/workflow";

export async function outer(taskQueue: string, input: unknown) {
  const envelope = await executeChild("add", { taskQueue, args: [input] });
  return envelope.outputs.result;
}

export async function park(name: string) {
  let released = false;
  setHandler(defineSignal("release"), () => {
    released = true;
  });
  await condition(() => released);
  return `released ${name}`;
}
