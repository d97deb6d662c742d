// Turns the AI SDK's schemas and tools into ours.

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { check } from "../error.js";
import type { Awaitable, JsonSchema, Schema } from "../run/options.js";
import type { ForeignSchema, Tool, ToolSet } from "./tool.js";

const FOREIGN = Symbol.for("vercel.ai.schema");

/** What its `jsonSchema()` and `zodSchema()` return. */
interface Wrapped {
  jsonSchema: Awaitable<JsonSchema>;
  validate?(value: unknown): Awaitable<{ success: boolean; value?: unknown; error?: Error }>;
}

interface OwnSchema {
  schema: Schema;
  jsonSchema?: JsonSchema;
}

/** What is worked out about a schema is kept by its identity, so that must not change. */
const converted = new WeakMap<object, OwnSchema>();

export async function toOwnSchema(given: Schema | ForeignSchema): Promise<OwnSchema> {
  const isLazy = typeof given === "function" && !("~standard" in given);
  if (!isLazy && !(FOREIGN in Object(given))) return { schema: given as Schema };
  let own = converted.get(given);
  if (!own) {
    const wrapped = (isLazy ? (given as () => unknown)() : given) as Wrapped;
    check(FOREIGN in Object(wrapped), "schema", "a schema, not a function that makes one");
    const jsonSchema = await wrapped.jsonSchema;
    own = wrapped.validate ? { schema: toStandard(wrapped), jsonSchema } : { schema: jsonSchema };
    converted.set(given, own);
  }
  return own;
}

/** The fields of an AI SDK tool that only its providers read, if it has any. */
export function sdkFieldsOf(tool: Tool): object | undefined {
  const fields = tool as Tool & Record<string, unknown>;
  const { type, id, args, strict, inputExamples, providerOptions } = fields;
  if (type === "provider" || type === "provider-defined") {
    // Before specification v4, only the lack of `execute` suggests who runs it.
    return { id, args, isProviderExecuted: fields.isProviderExecuted ?? !tool.execute };
  }
  const hasAny = (strict ?? inputExamples ?? providerOptions) !== undefined;
  return hasAny ? { strict, inputExamples, providerOptions } : undefined;
}

export async function toOwnTool(given: ToolSet[string]): Promise<Tool> {
  const { approver = "any" } = given as Tool;
  check(approver && typeof approver === "string", "approver", "the name of a role");
  const { description } = given as { description?: unknown };
  const { schema, jsonSchema } = await toOwnSchema(given.inputSchema);
  const isDescribed = typeof description !== "function";
  if (schema === given.inputSchema && isDescribed) return given as Tool;
  return {
    jsonSchema,
    ...(given as Tool),
    inputSchema: schema,
    description: isDescribed ? description : description({}),
  };
}

function toStandard(wrapped: Wrapped): StandardSchemaV1 {
  const validate = async (input: unknown): Promise<StandardSchemaV1.Result<unknown>> => {
    const { success = true, value, error } = (await wrapped.validate?.(input)) ?? {};
    return success ? { value } : { issues: [{ message: error?.message ?? "It is not valid." }] };
  };
  return { "~standard": { version: 1, vendor: "ai", validate } };
}
