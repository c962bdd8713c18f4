/** Perdure's own machinery, by workflow type. Each type begins with `internalWire.systemPrefix`. */
export const systemWorkflows: ReadonlyMap<string, (...args: never[]) => Promise<unknown>> = new Map([]);
