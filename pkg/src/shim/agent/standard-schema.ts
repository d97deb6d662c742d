import type { StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../error.js";

/** Enough for the model to correct itself. */
const MAX_PROBLEMS = 10;

export type Validation = { value: unknown; problem?: undefined } | { problem: string };

export async function validateStandard(
  standard: StandardSchemaV1.Props,
  value: unknown,
): Promise<Validation> {
  try {
    const result = await standard.validate(value);
    return result.issues ? refusal(result.issues.map(describeIssue)) : { value: result.value };
  } catch (error) {
    // A transform may refuse its input by throwing.
    return refusal([messageOf(error)]);
  }
}

export function refusal(problems: string[]): Validation {
  return { problem: problems.slice(0, MAX_PROBLEMS).join("; ") };
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
