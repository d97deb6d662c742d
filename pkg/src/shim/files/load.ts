import { importLazily } from "../wasm/lazy.js";

/** The code and libraries that read files. They are downloaded when the first one is attached. */
export const loadFileReader: () => Promise<typeof import("./read.js")> =
  /* @__PURE__ */ importLazily(() => import("./read.js"), "readFile");
