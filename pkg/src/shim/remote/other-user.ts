import type { Failure } from "../../../generated/types.js";

/** Whether our handler refused a request because it was made for someone who is no longer signed in. */
export function isOtherUser({ status, code }: Pick<Failure, "status" | "code">): boolean {
  return status === 409 && code === "unauthorized";
}
