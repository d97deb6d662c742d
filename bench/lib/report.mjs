// Turns samples into medians and Markdown tables.

/** @typedef {{ samples: Record<string, number>[], failure?: string }} Cell */
/** @typedef {Record<string, Record<string, Cell>>} Results by case, then by contender */

/**
 * NaN for a contender that did not run, or did not finish.
 * @param {Cell | undefined} cell
 * @param {string} measure
 */
export function median(cell, measure) {
  if (!cell || cell.failure) return NaN;
  const sorted = cell.samples.map((sample) => sample[measure]).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** @type {(value: number) => string} */
const whole = (value) => Math.round(value).toLocaleString("en-US");

/** @type {(value: number) => string} */
export const formatNumber = (value) => (value < 10 ? value.toFixed(1) : whole(value));

/** @type {(cell: Cell, measure: string) => string} */
export const formatTime = (cell, measure) => cell.failure ?? formatNumber(median(cell, measure));

/** @type {(cell: Cell, measure: string) => string} */
export const formatCount = (cell, measure) => cell.failure ?? whole(median(cell, measure));

/** @type {(title: string, head: string[], rows: string[][]) => void} */
export function printTable(title, head, rows) {
  if (rows.length === 0) return;
  const rule = head.map((_, column) => (column ? "--:" : "---"));
  const lines = [head, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}
