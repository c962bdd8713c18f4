import type { Command } from "commander";
import { listChoices } from "../../contracts/text.js";
import type { VersionReport } from "../../worker/deploys/versions.js";
import { withService } from "../connect.js";
import { note, print, printJson } from "../print.js";
import { table } from "../table.js";

function printVersions(reports: VersionReport[]): void {
  const rows = reports.map(({ version, state, stored, openWorkflows, deployedAt = "", workflows }) => [
    version,
    stored ? state : `${state}, not in storage`,
    String(openWorkflows),
    deployedAt.replace(/\.\d+/, ""),
    workflows === undefined ? "" : listChoices(workflows, 4),
  ]);
  for (const line of table([["VERSION", "STATE", "OPEN", "DEPLOYED", "WORKFLOWS"], ...rows])) print(line);
}

async function showVersions(use: string | undefined, json = false): Promise<void> {
  const { BundleStore, Deployment, listVersions, openStorage, useVersion } = await import(
    "../../worker/deploys/index.js"
  );
  await withService(async (service, { home, namespace, taskQueue }, { storage }) => {
    const deployment = new Deployment(service, namespace, taskQueue);
    const store = new BundleStore(openStorage({ home, storage }), deployment);
    if (use !== undefined) note(`New runs take version ${await useVersion(deployment, store, use)}.`);
    const reports = await listVersions(deployment, store);
    if (json) printJson(reports);
    else if (reports.length > 0) printVersions(reports);
    else note(`Nothing has been deployed to the task queue "${taskQueue}". Starting a worker deploys its workflows.`);
  });
}

export default function versions(command: Command): void {
  command
    .summary("list deployed versions, or roll back")
    .description("List the deployed versions of the workflow code, or roll back to one.")
    .option("--use <version>", "send new runs to this version; open runs stay on theirs")
    .option("--json", "print the versions as JSON")
    .action(({ use, json }) => showVersions(use, json));
}
