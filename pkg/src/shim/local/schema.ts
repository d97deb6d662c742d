// Turns either kind of schema into JSON Schema.

import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { check, fatal, messageOf, type MillraceError } from "../error.js";
import type { JsonSchema, Schema } from "../run/options.js";

const descriptions = new WeakMap<object, JsonSchema>();

/** Throws for what is no schema, or cannot describe itself: mistakes in the app's own code. */
export function checkSchema(schema: Schema, field: string): void {
  check(Object(schema) === schema, field, "a Standard Schema or JSON Schema");
  const standard = schema["~standard"] as Partial<StandardJSONSchemaV1.Props> | undefined;
  if (standard && !standard.jsonSchema) {
    throw undescribed(field, `this version of ${standard.vendor} cannot do that`);
  }
}

export function describe(schema: Schema, field: string): JsonSchema {
  checkSchema(schema, field);
  const standard = schema["~standard"] as StandardJSONSchemaV1.Props | undefined;
  if (!standard) return schema as JsonSchema;
  let description = descriptions.get(schema);
  if (!description) {
    try {
      const converted = { ...standard.jsonSchema.input({ target: "draft-07" }) };
      delete converted.$schema;
      description = converted;
    } catch (error) {
      throw undescribed(field, messageOf(error));
    }
    descriptions.set(schema, description);
  }
  return description;
}

function undescribed(field: string, reason: string): MillraceError {
  const problem = `could not be turned into JSON Schema: ${reason}`;
  return fatal("invalid_options", `\`${field}\` ${problem}. Give \`jsonSchema\` beside it.`);
}
