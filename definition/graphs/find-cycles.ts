/**
 * Cycles among `edges`, each as the ids along it, with the first repeated last. No two share a task. It keeps its own
 * stack, since a chain may be as long as the graph.
 */
export function findCycles(edges: ReadonlyMap<string, readonly string[]>): string[][] {
  const cycles: string[][] = [];
  const visited = new Set<string>();
  const reported = new Set<string>();
  for (const start of edges.keys()) {
    const trail: { id: string; next: number }[] = [];
    const onTrail = new Map<string, number>();
    const enter = (id: string): void => {
      visited.add(id);
      onTrail.set(id, trail.push({ id, next: 0 }) - 1);
    };
    if (!visited.has(start)) enter(start);
    for (let top = trail.at(-1); top !== undefined; top = trail.at(-1)) {
      const id = edges.get(top.id)?.[top.next++];
      if (id === undefined) {
        onTrail.delete(top.id);
        trail.pop();
      } else if (!visited.has(id)) enter(id);
      else if (onTrail.has(id) && !reported.has(id) && !reported.has(top.id)) {
        const cycle = trail.slice(onTrail.get(id)).map((entry) => entry.id);
        if (cycle.some((member) => reported.has(member))) continue;
        for (const member of cycle) reported.add(member);
        cycles.push([...cycle, id]);
      }
    }
  }
  return cycles;
}
