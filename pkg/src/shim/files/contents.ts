// What a file part holds. A part may come from an app, a client or storage, so its label is not trusted.

import { fromBase64, toBase64 } from "@exodus/bytes/base64.js";
import type { FilePart, LeftOut } from "../message.js";
import { type DocumentText, readDocument } from "./documents.js";
import { HEAD_BYTES, kindOf, readerFor, sureTypeOf } from "./kind.js";

/** A text, a file with its true type, or why it is neither. */
export type Contents = { text: string } | { file: FilePart } | { problem: LeftOut["cause"] };

/** So that a file is decoded once, and guardrails and the model get the same text. */
const known = new WeakMap<FilePart, Promise<Contents>>();
const documents = new WeakMap<FilePart, Promise<DocumentText>>();

/** `pace` is awaited between the steps that are long for a large file. */
export function contentsOf(file: FilePart, pace?: () => unknown): Promise<Contents> {
  const contents = known.get(file) ?? inspect(file, pace);
  known.set(file, contents);
  return contents;
}

/** The text of a file that `contentsOf` gave. */
export function documentIn(file: FilePart, pace: () => unknown): Promise<DocumentText> {
  const document = documents.get(file) ?? textOf(file, pace);
  documents.set(file, document);
  // A download that failed is tried again.
  document.catch(() => documents.delete(file));
  return document;
}

/** Makes a part of a file that has been identified. A text is held as UTF-8, whatever it came as. */
export function partOf(data: string | Uint8Array, mediaType: string, filename?: string): FilePart {
  const isText = typeof data === "string";
  const url = `data:${mediaType};base64,${toBase64(isText ? own(new TextEncoder().encode(data)) : data)}`;
  const file: FilePart = { type: "file", mediaType, url, ...(filename && { filename }) };
  known.set(file, Promise.resolve(isText ? { text: data } : { file }));
  return file;
}

async function inspect(file: FilePart, pace?: () => unknown): Promise<Contents> {
  const header = /^data:[^,]*,/i.exec(file.url)?.[0];
  if (!header) return { file };
  const payload = file.url.slice(header.length);
  if (!/;base64,$/i.test(header)) return inspectPercentEncoded(payload);

  const relabelled = (mediaType: string): Contents => {
    const start = `data:${mediaType};base64,`;
    const isRight = mediaType === file.mediaType && header === start;
    return { file: isRight ? file : { ...file, mediaType, url: start + payload } };
  };
  const head = bytesOf(payload.slice(0, (HEAD_BYTES / 3) * 4));
  const sureType = head && (await sureTypeOf(head));
  if (sureType) return relabelled(sureType);
  const bytes = bytesOf(payload);
  if (!bytes) return { problem: "damaged" };
  await pace?.();
  const kind = await kindOf(bytes, file.mediaType, String(file.filename));
  await pace?.();
  if ("problem" in kind) return kind;
  return kind.text === undefined ? relabelled(kind.mediaType) : { text: kind.text };
}

async function textOf({ mediaType, url }: FilePart, pace: () => unknown): Promise<DocumentText> {
  const reader = readerFor(mediaType);
  if (!reader) return { problem: "unsupported" };
  const bytes = bytesOf(url.slice(url.indexOf(",") + 1));
  return bytes ? readDocument(bytes, reader, pace) : { problem: "damaged" };
}

function inspectPercentEncoded(payload: string): Contents {
  try {
    const text = decodeURIComponent(payload);
    return text.includes("\0") ? { problem: "encoding" } : { text };
  } catch {
    return { problem: "encoding" };
  }
}

function bytesOf(base64: string): Uint8Array | undefined {
  try {
    return fromBase64(base64);
  } catch {
    try {
      // The library is strict, while a data URL may have line breaks and loose padding.
      return Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    } catch {
      return undefined;
    }
  }
}

/** Under jsdom, `TextEncoder` gives an array of another realm, which the library refuses. */
function own({ buffer, byteOffset, length }: Uint8Array): Uint8Array {
  return new Uint8Array(buffer, byteOffset, length);
}
