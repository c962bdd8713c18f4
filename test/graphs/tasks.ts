export const ADAPTER = "anthropic/claude-sonnet-5-5";

export const tool = (id: string, name: string, input?: unknown, ...dependsOn: unknown[]): any => {
  return { id, kind: "tool", tool: name, input, dependsOn };
};
export const gate = (id: string, ...dependsOn: unknown[]): any => ({ id, kind: "approval", prompt: "Go?", dependsOn });
export const agent = (id: string, ...dependsOn: unknown[]): any => {
  return { id, kind: "agent", adapter: ADAPTER, prompt: `Do ${id}`, dependsOn };
};
export const graph = (tasks: unknown[], fields: object = {}): any => ({ name: "test", tasks, ...fields });
export const many = (count: number, make: (index: number) => unknown) =>
  Array.from({ length: count }, (_, i) => make(i));

export const chain = (count: number, name = "increment") =>
  many(count, (i) => (i === 0 ? tool("t0", name, 0) : tool(`t${i}`, name, `$steps.t${i - 1}`, `t${i - 1}`)));
