// Makes a normalised schema into one that every provider takes. It may allow more than the
// original, which is still what a value is checked against.

import { mapSubschemas, type SchemaObject, type Subschema } from "./normalize.js";

const COMBINATORS = ["$ref", "allOf", "anyOf", "oneOf"] as const;

/** The fields of an object, and which of them every valid value has. */
interface Fields {
  properties: Map<string, Subschema[]>;
  required: string[];
}

/** For any schema that a model is shown. */
export function loosen(given: SchemaObject): SchemaObject {
  const schema = mapSubschemas(given, (inner) =>
    typeof inner === "object" ? loosen(inner) : inner,
  );
  const { type, items, prefixItems, pattern } = schema;
  // OpenAI and Gemini refuse an array whose `items` is not a schema object, even for a tuple.
  if ((prefixItems || [type].flat().includes("array")) && typeof items !== "object") {
    if (items === false) schema.maxItems ??= prefixItems?.length ?? 0;
    const isClosed = prefixItems?.length && Number(schema.maxItems) <= prefixItems.length;
    schema.items = isClosed ? anyOf(prefixItems) : {};
  }
  // OpenAI checks patterns with Python's rules, which lack these.
  if (typeof pattern === "string" && /\\[pPu]\{|\(\?<\w/.test(pattern)) {
    delete schema.pattern;
    addToDescription(schema, `(pattern: ${pattern})`);
  }
  return schema;
}

/** A tool's input must be one plain object: providers refuse a union or a reference at the root. */
export function asObject(root: SchemaObject): SchemaObject {
  const notes = new Set<string>();
  /** A definition is read once, however many references lead to it. */
  const read = new Map<Subschema | undefined, Fields | undefined>();

  /** `undefined` if no object fits. `path` holds the schemas that led here. */
  function fieldsOf(schema: Subschema | undefined, path: Subschema[]): Fields | undefined {
    if (!schema) return undefined;
    if (path.includes(schema)) throw new Error("it is defined only by itself");
    const own = schema === true ? {} : schema;
    if (![own.type ?? "object"].flat().includes("object")) return undefined;
    const within = (inner?: Subschema): Fields | undefined => {
      if (!read.has(inner)) read.set(inner, fieldsOf(inner, [...path, schema]));
      return read.get(inner);
    };
    const parts = (own.allOf ?? []).map(within);
    if (own.$ref) parts.push(within(own.$ref === "#" ? root : root.$defs?.[own.$ref.slice(8)]));
    for (const choices of [own.anyOf, own.oneOf]) {
      if (choices) parts.push(either(choices.flatMap((choice) => within(choice) ?? [])));
    }
    if (!parts.every((part) => part !== undefined)) return undefined;
    const listed = Object.entries(own.properties ?? {});
    const properties = new Map(listed.map(([name, field]) => [name, [field]]));
    for (const [name, fields] of parts.flatMap((part) => [...part.properties])) {
      const known = properties.get(name);
      properties.set(name, known ? [both(anyOf(known), anyOf(fields))] : fields);
    }
    const required = [own, ...parts].flatMap((part) => part.required ?? []);
    return { properties, required: [...new Set(required)] };
  }

  function either(choices: Fields[]): Fields | undefined {
    if (choices.length < 2) return choices[0];
    const properties: Fields["properties"] = new Map();
    for (const [name, fields] of choices.flatMap((choice) => [...choice.properties])) {
      properties.set(name, [...new Set([...(properties.get(name) ?? []), ...fields])]);
    }
    notes.add(`Give the fields of one of these: ${choices.map(outline).join(" or ")}.`);
    const isAlwaysRequired = (name: string): boolean =>
      choices.every(({ required }) => required.includes(name));
    return { properties, required: choices[0]?.required.filter(isAlwaysRequired) ?? [] };
  }

  const fields = fieldsOf(root, []);
  if (!fields) throw new Error("it does not describe an object");
  const schema: SchemaObject = { ...root, type: "object" };
  for (const keyword of [...COMBINATORS, "enum", "const", "not"]) delete schema[keyword];
  if (!COMBINATORS.some((keyword) => keyword in root)) return schema;
  const properties = Array.from(fields.properties, ([name, all]) => [name, anyOf(all)]);
  schema.properties = Object.fromEntries(properties) as SchemaObject["properties"];
  if (fields.required.length > 0) schema.required = fields.required;
  for (const note of notes) addToDescription(schema, note);
  return schema;
}

/** One choice of a union, as in `{op: "move", to, speed?}`. */
function outline({ properties, required }: Fields): string {
  const names = Array.from(new Set([...properties.keys(), ...required]), (name) => {
    const field = Object(anyOf(properties.get(name) ?? [{}])) as SchemaObject;
    const values = "const" in field ? [field.const] : (field.enum ?? []);
    const value = values.length === 1 ? `: ${JSON.stringify(values[0])}` : "";
    return `${name}${required.includes(name) ? "" : "?"}${value}`;
  });
  return `{${names.join(", ")}}`;
}

function anyOf(schemas: Subschema[]): Subschema {
  const distinct = [...new Map(schemas.map((one) => [JSON.stringify(one), one])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
}

/** Where the two state the same keyword, either one alone is a fair account of both. */
function both(first: Subschema, second: Subschema): Subschema {
  return { ...Object(second), ...Object(first) } as SchemaObject;
}

function addToDescription(schema: SchemaObject, note: string): void {
  schema.description = schema.description ? `${schema.description} ${note}` : note;
}
