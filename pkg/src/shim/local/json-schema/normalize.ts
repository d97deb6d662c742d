// Rewrites a JSON Schema of any draft, or of OpenAPI, as draft 2020-12 with the same meaning.

import { isObject } from "../../run/input.js";
import { unicodePattern } from "./patterns.js";

/** A schema in draft 2020-12. Each `$ref` in it is `#`, or names one of the root's `$defs`. */
export interface SchemaObject {
  [keyword: string]: unknown;
  type?: string | string[];
  description?: string;
  properties?: Record<string, Subschema>;
  required?: string[];
  items?: Subschema;
  prefixItems?: Subschema[];
  allOf?: Subschema[];
  anyOf?: Subschema[];
  oneOf?: Subschema[];
  enum?: unknown[];
  $ref?: string;
  $defs?: Record<string, Subschema>;
}

export type Subschema = SchemaObject | boolean;

const ONE_SCHEMA =
  /^(items|additional(Items|Properties)|unevaluated(Items|Properties)|contains|propertyNames|not|if|then|else)$/;
const SCHEMA_LIST = /^(items|prefixItems|allOf|anyOf|oneOf)$/;
const SCHEMA_MAP = /^(properties|patternProperties|dependentSchemas|dependencies|\$defs)$/;
const OBJECT_RULE = /^(const|dependentRequired)$/;
/** What only says where schemas are. The definitions that are used are gathered anew. */
const LOCATORS = ["$schema", "$id", "id", "$anchor", "$defs", "definitions", "components"];
const TYPE = /^(object|array|string|number|integer|boolean|null)$/;

/** A copy of `schema` in which each schema directly within it has been through `change`. */
export function mapSubschemas(
  schema: SchemaObject,
  change: (inner: Subschema) => Subschema,
): SchemaObject {
  const entries = Object.entries(schema).map(([keyword, value]): [string, unknown] => {
    if (SCHEMA_LIST.test(keyword) && Array.isArray(value)) return [keyword, value.map(change)];
    if (ONE_SCHEMA.test(keyword)) return [keyword, change(value as Subschema)];
    if (!SCHEMA_MAP.test(keyword)) return [keyword, value];
    const named = Object.entries(value as Record<string, Subschema>).map(([name, inner]) => [
      name,
      // Draft 7's `dependencies` also takes a list of names.
      keyword === "dependencies" && Array.isArray(inner) ? inner : change(inner),
    ]);
    return [keyword, Object.fromEntries(named)];
  });
  return Object.fromEntries(entries);
}

/** A copy without the objects that are no schemas and check nothing, such as OpenAPI's `example`. */
export function withoutAnnotations(schema: Subschema): Subschema {
  if (typeof schema === "boolean") return schema;
  const isChecked = ([keyword, value]: [string, unknown]): boolean =>
    !isObject(value) || [ONE_SCHEMA, SCHEMA_MAP, OBJECT_RULE].some((kind) => kind.test(keyword));
  const entries = Object.entries(mapSubschemas(schema, withoutAnnotations));
  return Object.fromEntries(entries.filter(isChecked));
}

/** Throws, with the reason, for a schema that no value could be checked against. */
export function normalize(root: SchemaObject): SchemaObject {
  const references = new Map<unknown, string>([[root, "#"]]);
  const definitions = new Map<string, Subschema>();

  function define(reference: string): string {
    const target = resolve(root, reference);
    let known = references.get(target);
    if (known) return known;
    let name = reference.replace(/^.*[/#]/, "").replace(/[^\w.-]/g, "_") || "_";
    while (definitions.has(name)) name += "_";
    references.set(target, (known = `#/$defs/${name}`));
    // The name is taken first, since the definition may refer to others.
    definitions.set(name, true).set(name, convert(target as Subschema));
    return known;
  }

  function convert(given: Subschema): Subschema {
    if (typeof given === "boolean") return given;
    if (!isObject(given)) throw new Error(`${JSON.stringify(given)} stands where a schema should`);
    const schema = mapSubschemas(modernize(given), convert);
    if (schema.$ref !== undefined) schema.$ref = define(String(schema.$ref));
    return given.nullable === true ? orNull(schema) : schema;
  }

  const schema = convert(root) as SchemaObject;
  return definitions.size > 0 ? { ...schema, $defs: Object.fromEntries(definitions) } : schema;
}

/** One schema's own keywords, without those within it. */
function modernize(given: SchemaObject): SchemaObject {
  // Servers written in Go and Java write null for a keyword that is not set.
  const isSet = ([keyword, value]: [string, unknown]): boolean =>
    value !== null || keyword === "const" || keyword === "default";
  const schema: SchemaObject = Object.fromEntries(Object.entries(given).filter(isSet));
  for (const keyword of [...LOCATORS, "nullable"]) delete schema[keyword];

  if (Array.isArray(schema.items)) {
    schema.prefixItems = schema.items;
    delete schema.items;
    if ("additionalItems" in schema) schema.items = schema.additionalItems as Subschema;
  }
  delete schema.additionalItems;
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (schema[exclusive] === true && bound in schema) {
      schema[exclusive] = schema[bound];
      delete schema[bound];
    } else if (typeof schema[exclusive] === "boolean") {
      delete schema[exclusive];
    }
  }

  // Draft 3 and Swagger's parameters mark a field as required on the field itself.
  if (typeof schema.required === "boolean") delete schema.required;
  for (const keyword of ["required", "enum", "allOf", "anyOf", "oneOf", "prefixItems"]) {
    if (keyword in schema && !Array.isArray(schema[keyword])) {
      throw new Error(`its \`${keyword}\` is not a list`);
    }
  }
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    if (isObject(field) && (field.required as unknown) === true) {
      schema.required = [...new Set([...(schema.required ?? []), name])];
    }
  }

  if (schema.type === "any") delete schema.type;
  if (schema.type !== undefined) {
    schema.type = Array.isArray(schema.type) ? schema.type.map(typeName) : typeName(schema.type);
  }
  if ("pattern" in schema) schema.pattern = unicodePattern(String(schema.pattern));
  if (isObject(schema.patternProperties)) {
    const patterns = Object.entries(schema.patternProperties);
    schema.patternProperties = Object.fromEntries(
      patterns.map(([pattern, inner]) => [unicodePattern(pattern), inner]),
    );
  }
  return schema;
}

/** Google's schemas write types in capitals. */
function typeName(given: unknown): string {
  const name = String(given).toLowerCase();
  if (!TYPE.test(name)) throw new Error(`${JSON.stringify(given)} is not a type`);
  return name;
}

/** What OpenAPI's `nullable` means. */
function orNull(schema: SchemaObject): SchemaObject {
  const { description, ...rest } = schema;
  if (["$ref", "allOf", "anyOf", "oneOf", "const"].some((keyword) => keyword in schema)) {
    return { ...(description && { description }), anyOf: [rest, { type: "null" }] };
  }
  if (schema.type) schema.type = [...new Set([schema.type, "null"].flat())];
  if (schema.enum) schema.enum = [...new Set([...schema.enum, null])];
  return schema;
}

/** What a reference points at: by a JSON Pointer, an `$id` or an anchor. Nothing is fetched. */
function resolve(root: SchemaObject, reference: string): unknown {
  const [address = "", fragment = ""] = reference.split("#");
  const isPointer = fragment === "" || fragment[0] === "/";
  let target: unknown = address ? findNamed(root, address) : root;
  if (!isPointer) target = findNamed(target, `#${fragment}`);
  for (const step of isPointer ? decodeURIComponent(fragment).split("/").slice(1) : []) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    target = Object.hasOwn(Object(target), key) ? (target as SchemaObject)[key] : undefined;
  }
  if (target === undefined) throw new Error(`its \`$ref\` to "${reference}" leads nowhere`);
  return target;
}

function findNamed(value: unknown, name: string): unknown {
  if (typeof value !== "object" || value === null) return undefined;
  const { $id, id = $id, $anchor } = value as SchemaObject;
  if (typeof id === "string" && (id === name || id.endsWith(`/${name}`))) return value;
  if (typeof $anchor === "string" && `#${$anchor}` === name) return value;
  for (const inner of Object.values(value)) {
    const found = findNamed(inner, name);
    if (found) return found;
  }
  return undefined;
}
