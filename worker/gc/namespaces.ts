import type { WorkflowService } from "@temporalio/client";
import type { Storage } from "../../storage/storage.js";
import { readTenants, recordTenant, type Tenant } from "../../storage/tenants.js";
import { hasStatus, ifFound } from "../service-calls.js";

async function idOf(service: WorkflowService, namespace: string): Promise<string | undefined> {
  const description = await ifFound(service.describeNamespace({ namespace }));
  return description && (description.namespaceInfo?.id ?? "");
}

/** Records a starting worker's task queue in storage, so that `gc`, wherever it runs, knows whose runs to read. */
export async function registerTenant(
  storage: Storage,
  service: WorkflowService,
  { namespace, taskQueue }: Omit<Tenant, "namespaceId">,
): Promise<void> {
  const namespaceId = await idOf(service, namespace).catch((error) => {
    if (hasStatus(error, "PERMISSION_DENIED")) return "";
    throw error;
  });
  if (namespaceId !== undefined) await recordTenant(storage, { namespace, namespaceId, taskQueue });
}

/** The storage's tenants, by whether this server holds their runs. */
export async function findTenants(
  storage: Storage,
  service: WorkflowService,
): Promise<{ here: Tenant[]; elsewhere: Tenant[] }> {
  const here: Tenant[] = [];
  const elsewhere: Tenant[] = [];
  for (const tenant of await readTenants(storage)) {
    const id = await idOf(service, tenant.namespace);
    // A worker that may not describe its namespace records no id, so only the name can be compared.
    const isHere = id !== undefined && (tenant.namespaceId === id || tenant.namespaceId === "");
    (isHere ? here : elsewhere).push(tenant);
  }
  return { here, elsewhere };
}
