// Tells what a file is from its bytes. A browser takes the type from the name, and is often wrong.

import { fileTypeFromBuffer } from "file-type";
import type { DocumentReader } from "../wasm/configure.js";
import { decodeText } from "./text.js";

export type Kind = { mediaType: string; text?: string } | { problem: "empty" | "encoding" };

/** Every format's signature lies within this many bytes. */
export const HEAD_BYTES = 4_101;
/** Too few bytes to contradict a label: PNG's signature alone is this long. */
const SIGNATURE_BYTES = 8;
const STRAY_NUL_SHARE = 0.05;

const TEXT_TYPE = /^text\/|^application\/(json|xml|x-yaml|yaml|javascript)$/;
const BINARY_TYPE = /^(image\/(?!svg)|audio\/|video\/(?!mp2t|vnd)|application\/(pdf|zip)$)/;
/** Signatures that no text begins with by chance, as one does with `BM` or `MZ`. */
const SURE_TYPE = /^image\/(jpeg|png|webp)$|^application\/pdf$/;
const CONTAINER = /^application\/(x-cfb|zip)$/;
/** Office's formats share two containers, which the name tells apart. */
const OFFICE_TYPES: Record<string, string> = {
  ".doc": "application/msword",
  ".xls": "application/vnd.ms-excel",
  ".ppt": "application/vnd.ms-powerpoint",
  ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
  ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
  ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
  ".odt": "application/vnd.oasis.opendocument.text",
  ".ods": "application/vnd.oasis.opendocument.spreadsheet",
  ".odp": "application/vnd.oasis.opendocument.presentation",
};
/** Those with macros, and templates, included. */
const ZIPPED_OFFICE_TYPE =
  /^application\/vnd\.(openxmlformats|oasis\.opendocument|.*macroenabled)/i;

/** `label` is the type that the file came with. It counts only where the bytes do not tell. */
export async function kindOf(bytes: Uint8Array, label: string, name = ""): Promise<Kind> {
  if (bytes.length === 0) return { problem: "empty" };
  const given = essenceOf(label);
  const extension = /\.\w+$/.exec(name.toLowerCase())?.[0];
  const named = OFFICE_TYPES[extension ?? ""];
  const found = await signatureOf(bytes);
  if (found && SURE_TYPE.test(found)) return { mediaType: found };
  if (bytes.length < SIGNATURE_BYTES && BINARY_TYPE.test(given)) return { mediaType: given };

  const text = decodeText(bytes);
  if (text !== undefined && (!text.includes("\0") || (!found && hasOnlyStrayNuls(text)))) {
    if (!text) return { problem: "empty" };
    const fallback = extension === ".csv" ? "text/csv" : "text/plain";
    return { mediaType: TEXT_TYPE.test(given) ? given : fallback, text };
  }
  const isBinary = bytes.subarray(0, HEAD_BYTES).includes(0);
  if (found && (isBinary || found === given) && !TEXT_TYPE.test(found)) {
    // WebM, MP4 and Ogg hold sound or video, under one signature.
    const isSameContainer = BINARY_TYPE.test(given) && given.split("/")[1] === found.split("/")[1];
    if (isSameContainer && !named) return { mediaType: given };
    const labelled = ZIPPED_OFFICE_TYPE.test(given) ? given : undefined;
    return { mediaType: (CONTAINER.test(found) && (named ?? labelled)) || found };
  }
  // It is damaged, which its reader will say.
  if (named && readerFor(named)) return { mediaType: named };
  if (BINARY_TYPE.test(given)) return { mediaType: given };
  // Which legacy encoding a text is in can only be guessed, and a wrong guess garbles it.
  if (!isBinary || TEXT_TYPE.test(given)) return { problem: "encoding" };
  return { mediaType: given || "application/octet-stream" };
}

/** What can read the text of a file of this type. */
export function readerFor(mediaType: string): DocumentReader | undefined {
  if (mediaType === "application/pdf") return "pdf";
  return ZIPPED_OFFICE_TYPE.test(mediaType) ? "office" : undefined;
}

/** The type of an image or PDF, which a file's first bytes are enough to tell. */
export async function sureTypeOf(head: Uint8Array): Promise<string | undefined> {
  const found = await signatureOf(head);
  return found && SURE_TYPE.test(found) ? found : undefined;
}

/** Logs and fixed-width exports hold a few. Binary data, and UTF-16 with no mark, hold many. */
function hasOnlyStrayNuls(text: string): boolean {
  let allowed = text.length * STRAY_NUL_SHARE;
  for (let at = text.indexOf("\0"); at >= 0; at = text.indexOf("\0", at + 1)) {
    if (--allowed < 0) return false;
  }
  return true;
}

async function signatureOf(bytes: Uint8Array): Promise<string | undefined> {
  // It throws for a damaged archive, and refuses an array from another realm, such as jsdom's.
  const own = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  const found = await fileTypeFromBuffer(own).catch(() => undefined);
  return found && essenceOf(found.mime).replace("image/apng", "image/png");
}

function essenceOf(mediaType: string): string {
  return mediaType.replace(/;.*/s, "").trim().toLowerCase();
}
