// The lazily loaded half of `useObject` and `useCompletion`.

import { toOwnSchema } from "../../shim/agent/foreign.js";
import { validateStandard } from "../../shim/agent/standard-schema.js";
import { check, fatal, MillraceError } from "../../shim/error.js";
import { isObject } from "../../shim/run/input.js";
import type { Schema } from "../../shim/run/options.js";
import type { UserInput } from "../../shim/run/types.js";
import { checkChoice } from "../../shim/run/validate.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { askAgent, isLocal } from "./agent.js";
import { JsonReply } from "./json-reply.js";
import { postForText, postForUiStream } from "./route.js";
import type {
  CompletionRequest,
  Progress,
  TextSink,
  UseCompletionOptions,
  UseObjectOptions,
} from "./types.js";

const loadValidator = importLazily(
  () => import("../../shim/local/json-schema/index.js"),
  "validate",
);

export async function generateText(
  options: UseCompletionOptions,
  prompt: string,
  request: CompletionRequest,
  { signal, show }: Progress<string>,
): Promise<string> {
  const { agent, api = "/api/completion", streamProtocol } = options;
  check(!agent || !options.api, "api", "left out when `agent` is given");
  checkChoice(streamProtocol, "streamProtocol", ["data", "text"]);
  let text = "";
  const read = (): string => text;
  const sink: TextSink = {
    append: (more) => ((text += more), show(read)),
    replace: (all) => ((text = all), show(read)),
  };
  const body = { ...options.body, ...request.body };
  const sent = { connection: options, headers: request.headers, signal };
  if (agent) await askAgent(agent, prompt, { ...sent, body }, sink);
  else if (streamProtocol === "text") await postForText(api, { prompt, ...body }, sent, sink);
  else await postForUiStream(api, { prompt, ...body }, sent, sink);
  return text;
}

/** Rejects if the request fails. A reply that does not fit the schema gives an `error`. */
export async function generateObject(
  options: UseObjectOptions,
  input: unknown,
  { signal, show }: Progress<unknown>,
): Promise<{ result: unknown; error?: MillraceError }> {
  const { agent, api } = options;
  check(!agent !== !api, "api", "a route's URL, or left out when `agent` is given");
  check(Object(options.schema) === options.schema, "schema", "a Standard Schema or JSON Schema");
  const { schema, jsonSchema } = await toOwnSchema(options.schema);
  const reply = new JsonReply(show);
  const sent = { connection: options, signal };
  if (!agent) {
    await postForText(api as string, input, sent, reply);
    return checked(reply, schema);
  }
  // A backend decides its own output. Only this mode streams it.
  const output = isLocal(agent) ? { schema, jsonSchema, mode: "every-turn" as const } : undefined;
  try {
    const result = await askAgent(agent, toUserInput(input), { ...sent, output }, reply);
    return output ? { result: result.output } : await checked(reply, schema);
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    // A connection that broke is a failed request, and may be tried again.
    const isCut = error.code === "truncated" && !error.retryable;
    if (error.code !== "invalid_output" && !isCut) throw error;
    return { result: undefined, error };
  }
}

async function checked(
  { json }: JsonReply,
  schema: Schema,
): Promise<{ result: unknown; error?: MillraceError }> {
  const refuse = (error: MillraceError) => ({ result: undefined, error });
  json.end();
  if (json.problem)
    return refuse(fatal("invalid_output", `The reply cannot be read as JSON: ${json.problem}.`));
  if (!json.isComplete) {
    // A route's plain text has no way to say that the model failed, so it only ends.
    const message = "The reply ended before its JSON did. The server's log may say why.";
    return refuse(new MillraceError({ code: "truncated", message, retryable: true }));
  }
  const validation = schema["~standard"]
    ? await validateStandard(schema["~standard"], json.value)
    : await (await loadValidator()).validate(schema, json.value, "schema");
  if (validation.problem === undefined) return { result: validation.value };
  return refuse(
    fatal("invalid_output", `The reply does not fit \`schema\`: ${validation.problem}`),
  );
}

/** An app that had a route passes any JSON, which the model then reads as it is. */
function toUserInput(input: unknown): UserInput {
  const names = isObject(input) ? Object.keys(input) : [];
  const isMessage = names.length > 0 && names.every((name) => name === "text" || name === "files");
  return isMessage || typeof input === "string" ? (input as UserInput) : JSON.stringify(input);
}
