// The only ways to the wasm. A chunk that others import directly cannot be retried under a new URL.

import { sources } from "../wasm/configure.js";
import { importLazily } from "../wasm/lazy.js";

export const loadAiSdk: () => Promise<typeof import("./ai-sdk-driver.js")> =
  /* @__PURE__ */ importLazily(() => besideWasm(import("./ai-sdk-driver.js")), "post");

export const loadProtocols: () => Promise<typeof import("./protocols.js")> =
  /* @__PURE__ */ importLazily(() => besideWasm(import("./protocols.js")), "post");

/** Asked for now, the wasm downloads beside its driver. The driver reports a failure. */
function besideWasm<Driver>(driver: Driver): Driver {
  if (!sources.remote) import("../../../generated/remote-primary.js").catch(() => {});
  return driver;
}
