/** The path of the step or branch `id` inside `container`, which is `""` at the top of a run. */
export function childPath(container: string, id: string): string {
  const segment = id.includes("/") ? id.replaceAll("/", "%2F") : id;
  return container === "" ? segment : `${container}/${segment}`;
}

/** The path of one item or one iteration of a step. */
export function indexedPath(step: string, index: number): string {
  return `${step}[${index}]`;
}

/** Turns `each[2]/fetch` into `each[]/fetch`, which names the step in any item or iteration. A last index stays. */
export const withoutIndexes = (path: string): string => path.replace(/\[\d+\]\//g, "[]/");
