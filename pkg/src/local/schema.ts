// Validates values against either kind of schema, and describes a schema to the model.

import { type Schema as Draft, Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { JsonSchema, Schema } from "../agent/tool.js";
import { check, fatal, messageOf } from "../error.js";

/** Enough for the model to correct itself. */
const MAX_PROBLEMS = 10;

export type Validation = { value: unknown; problem?: undefined } | { problem: string };

const descriptions = new WeakMap<object, JsonSchema>();
const validators = new WeakMap<object, Validator>();

export function describe(schema: Schema, field: string): JsonSchema {
  check(Object(schema) === schema, field, "a Standard Schema or JSON Schema");
  const standard = schema["~standard"] as Partial<StandardJSONSchemaV1.Props> | undefined;
  if (!standard) return schema as JsonSchema;
  let description = descriptions.get(schema);
  if (!description) {
    try {
      if (!standard.jsonSchema)
        throw new Error(`this version of ${standard.vendor} cannot do that`);
      const converted = { ...standard.jsonSchema.input({ target: "draft-07" }) };
      delete converted.$schema;
      description = converted;
    } catch (error) {
      const problem = `could not be turned into JSON Schema: ${messageOf(error)}`;
      throw fatal("invalid_options", `\`${field}\` ${problem}. Give \`jsonSchema\` beside it.`);
    }
    descriptions.set(schema, description);
  }
  return description;
}

export async function validate(schema: Schema, value: unknown): Promise<Validation> {
  let problems: string[];
  try {
    if (schema["~standard"]) {
      const result = await schema["~standard"].validate(value);
      if (!result.issues) return { value: result.value };
      problems = result.issues.map(describeIssue);
    } else {
      const { valid, errors } = validatorFor(schema).validate(withoutPrototypes(value));
      if (valid) return { value };
      problems = errors.map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
    }
  } catch (error) {
    problems = [messageOf(error)];
  }
  return { problem: problems.slice(0, MAX_PROBLEMS).join("; ") };
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

function validatorFor(schema: object): Validator {
  let validator = validators.get(schema);
  if (!validator) {
    // The library writes into the schema that it is given.
    validator = new Validator(JSON.parse(JSON.stringify(schema)) as Draft, "2020-12");
    validators.set(schema, validator);
  }
  return validator;
}

/** The library looks keys up with `in`, which would find `constructor` on every object. */
function withoutPrototypes(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withoutPrototypes);
  const copy = Object.create(null) as Record<string, unknown>;
  for (const [key, field] of Object.entries(value)) copy[key] = withoutPrototypes(field);
  return copy;
}
