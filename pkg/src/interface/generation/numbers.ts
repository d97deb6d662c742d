/** A number with no more digits than this, before its trailing zeros, prints as it was written. */
const FAITHFUL_DIGITS = 15;

/**
 * Whether JavaScript rounds the whole part of this JSON number, or turns it into infinity or zero.
 * `src/json/numbers.rs` has the same rule for what the core reads.
 */
export function isInexact(literal: string): boolean {
  const value = Math.abs(Number(literal));
  if (value === 0) return /^[^e]*[1-9]/i.test(literal);
  if (value < 2 ** 53) return false;
  if (value === Infinity) return true;
  const whole = /\d+/.exec(literal)?.[0] ?? "";
  return /[1-9]/.test(whole.slice(FAITHFUL_DIGITS)) && BigInt(whole) > 2n ** 53n;
}
