import { DBOS } from "@dbos-inc/dbos-sdk";

export default async function start({ postgres }) {
  const increment = (n) => DBOS.runStep(async () => n + 1, { name: "increment" });
  const shapes = {
    sequence: DBOS.registerWorkflow(
      async (steps) => {
        let n = 0;
        while (n < steps) n = await increment(n);
        return n;
      },
      { name: "sequence" },
    ),
    fanOut: DBOS.registerWorkflow(
      async (items) =>
        (await Promise.all(Array.from({ length: items }, (_, i) => increment(i)))).filter((n, i) => n === i + 1).length,
      { name: "fanOut" },
    ),
  };
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: `${postgres}/dbos`, logLevel: "error", runAdminServer: false });
  await DBOS.launch();
  // The workflow is not called as a method, because DBOS would take `shapes` for its instance.
  return (shape, size) => shapes[shape].call(undefined, size);
}
