import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { programPath } from "../support/programs.js";

async function expectToOutlast(node: string) {
  const { stdout } = await promisify(execFile)(node, [join(import.meta.dirname, "silent-server.mjs")]);
  const timeouts = ["HEADERS", "BODY"].flatMap((late) => Array(3).fill(`UND_ERR_${late}_TIMEOUT`));
  expect(JSON.parse(stdout)).toMatchObject(
    timeouts.map((plain) => ({ viaGlobalDispatcher: true, plain, text: "Done." })),
  );
}

test(
  "a step's call of a silent server outlasts the timeouts of fetch, and no other call does",
  { tags: ["slow"] },
  () => expectToOutlast(process.execPath),
);

test("the same holds on the newest Node", { tags: ["newest-node"] }, () => expectToOutlast(programPath("newest-node")));
