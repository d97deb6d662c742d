// Tells a listener of a request. Few apps listen, so this is a chunk of its own.

import { randomId } from "../random.js";
import type { Connection } from "../run/options.js";
import type { RequestListener } from "../run/types.js";
import { masker, withoutUserInfo } from "./mask.js";

type Fetch = NonNullable<Connection["fetch"]>;

/** Some gateways take their key in the body. Quotes inside a JSON string are escaped, and never match. */
const SECRET_FIELD =
  /("(?:[\w-]*(?:api[_-]?key|secret|password|token)|authorization)":")(?:[^"\\]|\\.)*/gi;

/** A `fetch` that tells the listener what it sends and the status that it gets. */
export function reporting(
  fetch: Fetch,
  secrets: readonly string[],
  listener: RequestListener,
): Fetch {
  return async (url, init) => {
    const requestId = randomId();
    const mask = masker(secrets);
    const { method = "GET", body } = init;
    listener({
      type: "request",
      requestId,
      method,
      url: mask(withoutUserInfo(url)),
      ...(typeof body === "string" && { body: mask(body).replace(SECRET_FIELD, "$1***") }),
    });
    const response = await fetch(url, init);
    listener({ type: "response", requestId, status: response.status });
    return response;
  };
}
