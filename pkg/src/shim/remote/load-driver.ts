import { importLazily } from "../wasm/lazy.js";

/** The only way to the wasm. A chunk that others import directly cannot be retried under a new URL. */
export const loadDriver: () => Promise<typeof import("./drive.js")> = /* @__PURE__ */ importLazily(
  () => import("./drive.js"),
  "post",
);
