/** Returns the key of the script for a step or a gate: its path, its path with `[*]` for each index, or its id. */
export function scriptKey(scripts: object, path: string): string | undefined {
  // A manifest's step is `review~2` on its second visit.
  const general = path.replace(/~\d+(?=$|[/[])/g, "").replace(/\[\d+\]\//g, "[*]/");
  const id = general.slice(general.lastIndexOf("/") + 1).replaceAll("%2F", "/");
  return [path, general, id].find((key) => Object.hasOwn(scripts, key));
}
