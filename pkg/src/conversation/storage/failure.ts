import type { Failure } from "../../../generated/types.js";
import { messageOf, MillraceError, toFailure } from "../../shim/error.js";

/** What the storage threw, as `state.storageError`. */
export function storageFailure(error: unknown): Failure {
  if (error instanceof MillraceError) return toFailure(error, "storage");
  const { name, message } = Object(error) as Partial<Error>;
  // Chromium gives a full quota no message.
  const cause = name === "QuotaExceededError" ? "The quota is full." : message === "" && name;
  const text = `The conversation could not be stored or read. ${cause || messageOf(error)}`;
  return { code: "storage", message: text, retryable: true };
}

/** A run's failure as a thread keeps it: without a provider's words, which may repeat a key. */
export function storedFailure(failure: Failure | undefined): Failure | undefined {
  return failure && { ...failure, message: "The reply failed." };
}
