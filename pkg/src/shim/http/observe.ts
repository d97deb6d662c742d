import type { Connection } from "../run/options.js";
import type { RequestListener } from "../run/types.js";
import { importLazily } from "../wasm/lazy.js";

type Fetch = NonNullable<Connection["fetch"]>;

const loadReport = /* @__PURE__ */ importLazily(() => import("./report.js"), "reporting");

/** A `fetch` that tells the listener, if there is one, what it sends and the status that it gets. */
export function observed(
  fetch: Fetch,
  secrets: readonly string[],
  listener: RequestListener | undefined,
): Fetch {
  if (!listener) return fetch;
  return async (url, init) => {
    const { reporting } = await loadReport();
    init.signal?.throwIfAborted();
    return reporting(fetch, secrets, listener)(url, init);
  };
}
