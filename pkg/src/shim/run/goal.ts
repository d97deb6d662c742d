import { check } from "../error.js";

const LONGEST_OBJECTIVE = 8_000;

export function checkObjective(text: unknown): asserts text is string {
  const isValid = typeof text === "string" && text.trim() && text.length <= LONGEST_OBJECTIVE;
  check(isValid, "goal", `some text of at most ${LONGEST_OBJECTIVE} characters`);
}
