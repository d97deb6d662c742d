// A page holds a stateless handler's approvals, and can post one any number of times.

import { callSafely, MillraceError, toFailure } from "../shim/error.js";
import { allToolParts, type Message } from "../shim/message.js";
import type { Lineage } from "../shim/run/active-run.js";
import { callClaim, callOf, stageOf } from "./claims.js";
import { Counters } from "./counters.js";
import type { ErrorListener, Settings } from "./options.js";
import { canonical } from "./signer.js";

/** A day longer than an approval's signature is valid. */
const REMEMBERED_MS = 8 * 24 * 60 * 60 * 1000;

/** Shared by the process's handlers, since some hosts make one for each request. */
const runs = /* @__PURE__ */ new Counters();

/** Lets each approved call of the verified `message` run once. */
export function approvalClaimer(
  message: Message | undefined,
  store: Settings["store"],
  onError: ErrorListener,
): Lineage["claimApproval"] {
  return async (toolCallId) => {
    const calls = allToolParts(message ? [message] : []);
    const part = calls.find((call) => call.toolCallId === toolCallId);
    if (!part) return "claimed";
    // Only what is signed goes into the name, so the page cannot make one approval look like two.
    // A correction changes the input, so that goes in only where no random key names the call.
    const call = callOf(part);
    const input = call.idempotencyKey ? undefined : call.input;
    const name = callClaim({ ...call, input }, stageOf(part));
    try {
      const count = await runs.increment(JSON.stringify(name, canonical), REMEMBERED_MS, store);
      return count === 1 ? "claimed" : "used";
    } catch (error) {
      callSafely(onError, new MillraceError(toFailure(error, "storage")));
      return "unknown";
    }
  };
}
