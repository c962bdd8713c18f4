import { condition, defineQuery, defineSignal, setHandler, upsertMemo } from "@temporalio/workflow";

/** Its commands depend on whether its two signals come in one workflow task, as a replay must know. */
export async function twoSignals(): Promise<void> {
  let signals = 0;
  setHandler(defineSignal("next"), () => void signals++);
  setHandler(defineQuery("signals"), () => signals);
  await condition(() => signals > 0);
  if (signals === 1) upsertMemo({ apart: true });
  await condition(() => signals > 1);
}
