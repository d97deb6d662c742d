// What the core asks the app about structured output.

import type { Input } from "../../../generated/types.js";
import { callNamed } from "../http/credentials.js";
import type { Message } from "../message.js";
import type { OutputOptions } from "../run/options.js";
import { copyAsJson } from "./copy-json.js";
import type * as Schemas from "./json-schema/index.js";

/** `value` is the output as its schema returned it, which need not be JSON. */
export async function validateOutput(
  given: unknown,
  output: OutputOptions | undefined,
  { validate }: typeof Schemas,
): Promise<{ input: Input; value?: unknown }> {
  const before = JSON.stringify(given);
  const validation = await validate(output?.schema ?? {}, given, "output.schema");
  if (validation.problem !== undefined) return { input: { invalid: validation.problem } };
  const { value } = validation;
  try {
    const transformed = copyAsJson(value);
    return { input: JSON.stringify(transformed) === before ? "valid" : { transformed }, value };
  } catch {
    return { input: "valid", value };
  }
}

export async function askFinalize(
  text: string,
  output: OutputOptions | undefined,
  sent: Message[],
): Promise<Input> {
  const ask = (): unknown => output?.shouldFinalize?.(sent, text);
  return { finalize: !output?.shouldFinalize || !!(await callNamed("shouldFinalize", ask)) };
}
