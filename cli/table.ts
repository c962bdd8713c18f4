import { oneLine } from "./print.js";
import { style, widthOf } from "./style.js";

/** Lines up rows of cells in columns, and returns a line for each row. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(oneLine));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  }
  const pad = (cell: string, column: number): string => cell + " ".repeat((widths[column] ?? 0) - widthOf(cell));
  return cells.map((row) => row.map(pad).join("  ").trimEnd());
}

/** Returns a line for each value that is not empty, with its label in the first column. */
export const labelledTable = (values: Record<string, string | undefined>): string[] =>
  table(Object.entries(values).flatMap(([label, value]) => (value ? [[style.dim(label), value]] : [])));
