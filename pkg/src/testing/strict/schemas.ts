// The schemas that providers refuse.

import type { Json, MockRequest } from "../request.js";
import type { ModelRules } from "./models.js";
import { refuseIf } from "./refusal.js";

const CLAUDE_FORMAT = /^(date-time|time|date|duration|email|hostname|uri|ipv4|ipv6|uuid)$/;
const CLAUDE_REFUSES =
  /^(m(in|ax)(imum|Length|Properties)|maxItems|exclusive\w+|multipleOf|oneOf|not)$/;
const CLAUDE_MAX_OPTIONAL_FIELDS = 24;

export function checkSchemas(request: MockRequest, model: ModelRules | undefined): void {
  const { dialect, body } = request;
  toolsIn(request).forEach(({ name, schema }, index) => {
    const where = `tools.${index}: Invalid schema for function '${name}'`;
    refuseIf(!/^[\w-]{1,64}$/.test(name), `tools.${index}: The name '${name}' is not valid.`);
    refuseIf(
      schema.type !== "object" || schema.oneOf || schema.anyOf || schema.allOf,
      `${where}: it must have type 'object', and no oneOf, anyOf or allOf at the top level.`,
    );
    checkDraft(schema, dialect, where);
  });

  const onBedrock = body.outputConfig?.textFormat?.structure?.jsonSchema?.schema;
  const output =
    (body.response_format?.json_schema ?? body.text?.format ?? body.output_config?.format)
      ?.schema ??
    body.generationConfig?.responseJsonSchema ??
    (onBedrock && JSON.parse(onBedrock));
  if (!output) return;
  const where = "Invalid schema for structured output";
  checkDraft(output, dialect, where);
  refuseIf(model?.maker === "OpenAi" && output.type !== "object", `${where}: it is no object.`);
  if (dialect === "anthropic" || model?.maker === "Anthropic") checkForClaude(output, where);
}

function toolsIn({ body }: MockRequest): { name: string; schema: Json }[] {
  const tools: Json[] = body.tools ?? body.toolConfig?.tools ?? [];
  return tools
    .flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool.toolSpec ?? tool)
    .map(({ name, parameters, parametersJsonSchema, input_schema, inputSchema }) => ({
      name,
      schema: parameters ?? parametersJsonSchema ?? input_schema ?? inputSchema?.json,
    }))
    .filter(({ schema }) => schema);
}

function checkDraft(root: Json, dialect: MockRequest["dialect"], where: string): void {
  for (const schema of schemasIn(root)) {
    refuseIf(
      Array.isArray(schema.items) ||
        [schema.exclusiveMinimum, schema.exclusiveMaximum, schema.required].includes(true),
      `${where}: it must match JSON Schema draft 2020-12.`,
    );
    refuseIf(schema.$ref && !targetOf(root, schema.$ref), `${where}: ${schema.$ref} is not found.`);
    refuseIf(
      schema.type === "array" && !schema.items && /openai|gemini/.test(dialect),
      `${where}: array schema missing items.`,
    );
    refuseIf(dialect === "gemini" && "const" in schema, `${where}: Unknown name "const".`);
  }
}

function checkForClaude(root: Json, where: string): void {
  let optional = 0;
  function visit(schema: Json, path: Json[]): void {
    refuseIf(path.includes(schema), `${where}: recursive schemas are not supported.`);
    const keyword = Object.keys(schema).find((name) => CLAUDE_REFUSES.test(name));
    refuseIf(keyword, `${where}: '${keyword}' is not supported.`);
    refuseIf(
      schema.format && !CLAUDE_FORMAT.test(schema.format),
      `${where}: the format '${schema.format}' is not supported.`,
    );
    refuseIf(
      schema.type === "object" && schema.additionalProperties !== false,
      `${where}: 'additionalProperties' must be false.`,
    );
    const names = Object.keys(schema.properties ?? {});
    optional += names.filter((name) => !schema.required?.includes(name)).length;
    refuseIf(optional > CLAUDE_MAX_OPTIONAL_FIELDS, `${where}: too many optional parameters.`);
    const target = schema.$ref ? [targetOf(root, schema.$ref)] : [];
    for (const inner of [...childrenOf(schema), ...target]) visit(inner, [...path, schema]);
  }
  visit(root, []);
}

function schemasIn(schema: Json): Json[] {
  const definitions = Object.values({ ...schema.definitions, ...schema.$defs });
  return [
    schema,
    ...[...childrenOf(schema), ...definitions].flatMap((it) => schemasIn(Object(it))),
  ];
}

function childrenOf(schema: Json): Json[] {
  const { properties = {}, items, prefixItems, anyOf, oneOf, allOf, additionalProperties } = schema;
  return [Object.values(properties), items, prefixItems, anyOf, oneOf, allOf, additionalProperties]
    .flat()
    .filter((inner) => inner && typeof inner === "object");
}

function targetOf(root: Json, reference: string): Json {
  const [start, ...keys] = reference.split("/");
  return start === "#" ? keys.reduce((schema, key) => schema?.[key], root) : undefined;
}
