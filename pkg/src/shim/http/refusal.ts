// For a request whose response TypeScript reads, in place of the core.

import type { Failure } from "../../../generated/types.js";
import type { Receiver } from "./exchange.js";

/** In characters. The cause of a refusal is at its start. */
const MAX_REFUSAL_LENGTH = 64 * 2 ** 10;

export interface RefusalReceiver extends Omit<Receiver, "head"> {
  /** Returns whether the response is the answer that was asked for. If so, `bytes` and `end` follow. */
  accepts(response: Response): boolean;
  /** Called once, in place of `bytes` and `end`. It must close the request, which may still be open. */
  refused(response: Response, body: string): void;
}

/** Gathers the body of a response that is not accepted, up to a limit. */
export function gatherRefusal(receiver: RefusalReceiver): Receiver {
  const decoder = new TextDecoder();
  let refusal: Response | undefined;
  let body = "";
  return {
    head(response) {
      if (!receiver.accepts(response)) refusal = response;
    },
    bytes(bytes) {
      if (!refusal) return receiver.bytes(bytes);
      body += decoder.decode(bytes, { stream: true });
      if (body.length > MAX_REFUSAL_LENGTH) receiver.refused(refusal, body);
    },
    end(failure?: Failure) {
      if (refusal) receiver.refused(refusal, body);
      else receiver.end(failure);
    },
  };
}

/** Such as a host's own page, for a URL that is no route. */
export function isPage(response: Response): boolean {
  return /html/.test(response.headers.get("content-type") ?? "");
}
