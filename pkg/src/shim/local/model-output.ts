// What the model reads of a tool's output, from our `toModelOutput` or the AI SDK's.

import { toBase64 } from "@exodus/bytes/base64.js";
import { check } from "../error.js";
import type { Awaitable } from "../run/options.js";

type Convert = (given: unknown) => Awaitable<unknown>;

/** What the AI SDK gives its `toModelOutput`. Ours is given the output alone. */
interface Call {
  toolCallId: string;
  input: unknown;
  output: unknown;
}

interface Content {
  text: string;
  files?: { mediaType: string; url: string; filename?: string }[];
}

interface SdkOutput {
  type: string;
  value?: unknown;
  reason?: string;
}

interface SdkPart {
  type: string;
  text?: string;
  data?: unknown;
  url?: unknown;
  mediaType?: string;
  filename?: string;
}

const SDK_TYPE = /^(text|json|content|error-text|error-json|execution-denied)$/;

/** Functions that have turned out to be the AI SDK's. */
const takingCalls = new WeakSet<Convert>();

/** `copy` makes plain JSON of a value, or throws. */
export async function modelOutputOf(
  tool: { toModelOutput?: Convert },
  call: Call,
  copy: (value: unknown) => unknown,
): Promise<Content> {
  const converted = await convert(tool, call);
  const shown = isSdkOutput(converted) ? fromSdk(converted) : converted;
  const { text = "", files, ...others } = Object(shown) as Partial<Content>;
  const isContent = typeof shown === "object" && Object.keys(others).length === 0;
  if (!isContent || typeof text !== "string") {
    return { text: typeof shown === "string" ? shown : JSON.stringify(copy(shown)) };
  }
  const isFile = (file?: Record<string, unknown>): boolean =>
    typeof file?.url === "string" && typeof file.mediaType === "string";
  const areFiles = files === undefined || (Array.isArray(files) && files.every(isFile));
  check(areFiles, "toModelOutput().files", "an array of {mediaType, url}");
  return copy({ text, files }) as Content;
}

/**
 * Nothing on a tool says whose it is, so its function is first called as ours. If it throws or
 * answers in the AI SDK's form, it is given the call, and is the AI SDK's if it reads from that.
 */
async function convert(tool: { toModelOutput?: Convert }, call: Call): Promise<unknown> {
  const toModelOutput = tool.toModelOutput as Convert;
  const run = async (given: unknown): Promise<unknown> => toModelOutput.call(tool, given);
  if (takingCalls.has(toModelOutput)) return run(call);
  const asOurs = run(call.output);
  const isOurs = await asOurs.then(
    (shown) => !isSdkOutput(shown),
    () => false,
  );
  if (isOurs) return asOurs;

  let hasReadCall = false;
  const watched = new Proxy(call, {
    get(target, field) {
      hasReadCall ||= Object.hasOwn(target, field);
      return Reflect.get(target, field);
    },
  });
  const asTheirs = run(watched);
  const shown = await asTheirs.catch(() => undefined);
  if (hasReadCall && isSdkOutput(shown)) {
    takingCalls.add(toModelOutput);
    return shown;
  }
  // It has failed both ways. The error that counts is that of the call which it could read.
  const hasFailedAsTheirs = hasReadCall && !shown && !("output" in Object(call.output));
  return hasFailedAsTheirs ? asTheirs : asOurs;
}

function isSdkOutput(shown: unknown): shown is SdkOutput {
  const { type } = Object(shown) as { type?: unknown };
  const isWhole = type === "execution-denied" || "value" in Object(shown);
  return typeof type === "string" && SDK_TYPE.test(type) && isWhole;
}

function fromSdk({ type, value, reason }: SdkOutput): Content {
  if (type === "execution-denied") return { text: reason ?? "The call was denied." };
  if (type !== "content") {
    const isText = type.endsWith("text") && typeof value === "string";
    const text = isText ? value : JSON.stringify(value ?? null);
    return { text: type.startsWith("error") ? `Error: ${text}` : text };
  }
  check(Array.isArray(value), "toModelOutput().value", "an array of parts");
  const texts: string[] = [];
  const files: Content["files"] = [];
  for (const part of value as SdkPart[]) {
    const { mediaType = part.type.startsWith("image") ? "image/*" : "", filename } = part;
    // From specification v4, a file's data is an object that says what kind it is.
    const isTagged = typeof Object(part.data).type === "string";
    const { text, data, url } = isTagged ? (part.data as SdkPart) : part;
    const base64 = data instanceof Uint8Array ? toBase64(data as Uint8Array<ArrayBuffer>) : data;
    if (text !== undefined) texts.push(text);
    else if (url) files.push({ mediaType, filename, url: String(url) });
    else if (base64) files.push({ mediaType, filename, url: `data:${mediaType};base64,${base64}` });
    else
      texts.push(`[A part of type ${part.type} is not shown, as only its provider can read it.]`);
  }
  return { text: texts.join("\n"), files };
}
