import { importLazily } from "../wasm/lazy.js";
import type * as Schemas from "./json-schema/index.js";

/** Only tools and structured output have schemas. */
export const loadSchemas: () => Promise<typeof Schemas> = /* @__PURE__ */ importLazily(
  () => import("./json-schema/index.js"),
  "schemaForModel",
);
