/** The core counts in 32 bits and JSON has no `Infinity`, which apps like to say. */
export function bounded(count: number): number {
  return Math.min(count, 2 ** 31 - 1);
}
