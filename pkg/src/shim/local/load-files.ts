import { importLazily } from "../wasm/lazy.js";

export const loadFiles: () => Promise<typeof import("./files.js")> = /* @__PURE__ */ importLazily(
  () => import("./files.js"),
  "RequestFiles",
);
