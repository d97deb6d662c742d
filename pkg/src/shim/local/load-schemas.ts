import { importLazily } from "../wasm/lazy.js";
import type * as Schemas from "./json-schema/index.js";

/** Only tools and structured output have schemas. */
export const loadSchemas: () => Promise<typeof Schemas> = /* @__PURE__ */ importLazily(
  () => import("./json-schema/index.js"),
  "schemaForModel",
);

export const validate: typeof Schemas.validate = async (schema, value, field) =>
  (await loadSchemas()).validate(schema, value, field);
