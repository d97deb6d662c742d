import { sources } from "../wasm/configure.js";
import { importLazily } from "../wasm/lazy.js";

/** The only way to the wasm. A chunk that others import directly cannot be retried under a new URL. */
export const loadDriver: () => Promise<typeof import("./drive.js")> = /* @__PURE__ */ importLazily(
  () => {
    const driver = import("./drive.js");
    // Asked for now, the wasm downloads beside its driver. The driver reports a failure.
    if (!sources.remote) import("../../../generated/remote-primary.js").catch(() => {});
    return driver;
  },
  "post",
);
