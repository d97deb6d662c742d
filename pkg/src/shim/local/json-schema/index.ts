// Validates values against either kind of schema, and describes a schema to the model.

import type { Schema as Draft, Validator } from "@cfworker/json-schema";
import type { ToolSpec } from "../../../../generated/types.js";
import { sdkFieldsOf } from "../../agent/foreign.js";
import type { Tool } from "../../agent/tool.js";
import { refusal, validateStandard, type Validation } from "../../agent/standard-schema.js";
import { fatal, messageOf, MillraceError } from "../../error.js";
import type { JsonSchema, Schema } from "../../run/options.js";
import { importLazily } from "../../wasm/lazy.js";
import type { RunContext } from "../context.js";
import { checkSchema, describe } from "../schema.js";
import { asObject, loosen } from "./loosen.js";
import { normalize, type SchemaObject, withoutAnnotations } from "./normalize.js";

export { toOwnTool } from "../../agent/foreign.js";

/** What has been worked out about a schema. */
interface Forms {
  /** Of a plain schema, which the app may change between steps. */
  source?: string;
  normalized: SchemaObject;
  input?: SchemaObject;
  output?: SchemaObject;
  validator?: Validator;
}

const loadLibrary = /* @__PURE__ */ importLazily(() => import("./library.js"), "Validator");

const known = new WeakMap<object, Forms>();

/**
 * What the model is told of a tool's input or of the output. `given` is the app's own account of
 * `schema`. Throws, naming `field`, if either cannot be used.
 */
export function schemaForModel(
  use: "input" | "output",
  field: string,
  schema: Schema,
  given?: JsonSchema,
): JsonSchema {
  return blaming(field, () => {
    if (given && !schema["~standard"]) formsOf(schema, field);
    const forms = formsOf(given ?? schema, field);
    forms.output ??= loosen(forms.normalized);
    return use === "input" ? (forms.input ??= asObject(forms.output)) : forms.output;
  });
}

/** A `problem` is the value's fault. If the fault is the schema's, this throws, naming `field`. */
export async function validate(schema: Schema, value: unknown, field: string): Promise<Validation> {
  if (schema["~standard"]) return validateStandard(schema["~standard"], value);
  const { Validator } = await loadLibrary();
  const { valid, errors } = blaming(field, () => {
    const forms = formsOf(schema, field);
    // The library writes into what it is given, and takes an example's `id` for a schema's.
    forms.validator ??= new Validator(withoutAnnotations(forms.normalized) as Draft, "2020-12");
    return forms.validator.validate(withoutPrototypes(value));
  });
  if (valid) return { value };
  return refusal(errors.map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`));
}

function blaming<Value>(field: string, use: () => Value): Value {
  try {
    return use();
  } catch (error) {
    if (error instanceof MillraceError) throw error;
    throw fatal("invalid_options", `\`${field}\` cannot be used: ${messageOf(error)}.`);
  }
}

function formsOf(schema: Schema, field: string): Forms {
  const source = schema["~standard"] ? undefined : JSON.stringify(schema);
  let forms = known.get(schema);
  if (!forms || forms.source !== source) {
    const plain = JSON.parse(source ?? JSON.stringify(describe(schema, field))) as SchemaObject;
    known.set(schema, (forms = { source, normalized: normalize(plain) }));
  }
  return forms;
}

/** The library looks keys up with `in`, which would find `constructor` on every object. */
function withoutPrototypes(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(withoutPrototypes);
  const copy = Object.create(null) as Record<string, unknown>;
  for (const [key, field] of Object.entries(value)) copy[key] = withoutPrototypes(field);
  return copy;
}

/** A tool whose schema cannot be used is left out, unless it is the one that must be called. */
export function declareTools(tools: Map<string, Tool>, run: RunContext): ToolSpec[] {
  const { toolChoice } = run.agent;
  return [...tools].flatMap(([name, tool]) => {
    const { description, inputSchema, jsonSchema } = tool;
    const field = `tools.${name}.inputSchema`;
    checkSchema(jsonSchema ?? inputSchema, field);
    try {
      return {
        name,
        description,
        inputSchema: schemaForModel("input", field, inputSchema, jsonSchema),
        sdk: sdkFieldsOf(tool),
      };
    } catch (error) {
      if (typeof toolChoice === "object" && toolChoice.toolName === name) throw error;
      tools.delete(name);
      run.notify(`The tool "${name}" is left out. ${messageOf(error)}`);
      return [];
    }
  });
}
