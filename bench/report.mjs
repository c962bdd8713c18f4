export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export const figure = (value) =>
  value === undefined ? "" : value >= 100 ? Math.round(value).toLocaleString("en") : value.toPrecision(3);

export const times = (ratio) => `${ratio.toFixed(2)}×`;

/** Prints a Markdown table a row at a time, so that a long run shows its progress. */
export function table(...headings) {
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log();
  row(...headings);
  row(...headings.map(() => "---"));
  return row;
}
