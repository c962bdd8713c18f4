/** A text's lines, each either given or within a range `[from, to]` of the former text's, which ends before `to`. */
export type LinePatch = (string | [number, number])[];

export function linePatch(before: string[], after: string[]): LinePatch {
  const places = new Map(before.map((line, index) => [line, index]));
  const patch: LinePatch = [];
  for (const line of after) {
    const last = patch.at(-1);
    const place = places.get(line);
    if (Array.isArray(last) && before[last[1]] === line) last[1]++;
    else patch.push(place === undefined ? line : [place, place + 1]);
  }
  return patch;
}
