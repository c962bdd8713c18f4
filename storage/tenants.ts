import { sha256 } from "./content.js";
import type { Storage } from "./storage.js";

export const TENANTS_AREA = "tenants";

/** A task queue whose workers use this storage. `gc` must be able to read the runs of every one. */
export interface Tenant {
  namespace: string;
  /** Tells apart namespaces of one name, such as `default`, on different servers. */
  namespaceId: string;
  taskQueue: string;
}

export const tenantKey = ({ namespace, namespaceId, taskQueue }: Tenant): string =>
  `${TENANTS_AREA}/${sha256(JSON.stringify([namespace, namespaceId, taskQueue]))}`;

export async function recordTenant(storage: Storage, tenant: Tenant): Promise<void> {
  await storage.put(tenantKey(tenant), Buffer.from(JSON.stringify({ v: 1, ...tenant })));
}

export async function readTenants(storage: Storage): Promise<Tenant[]> {
  const tenants: Tenant[] = [];
  for await (const { key } of storage.list(`${TENANTS_AREA}/`)) {
    const bytes = await storage.get(key);
    if (bytes === undefined) continue;
    try {
      const { namespace, namespaceId, taskQueue } = JSON.parse(new TextDecoder().decode(bytes));
      tenants.push({ namespace, namespaceId, taskQueue });
    } catch {
      throw new Error(`${key} is damaged. Delete it, and restart the workers, which write it again.`);
    }
  }
  return tenants;
}
