// Turns what a person attached into file parts. One that cannot be used is marked, and none throws.

import { messageOf } from "../error.js";
import type { FilePart, LeftOut } from "../message.js";
import { partOf } from "./contents.js";
import { kindOf } from "./kind.js";
import { NO_DATA, withLeftOut } from "./left-out.js";
import type { FileOptions, PreparedFile } from "./options.js";
import { fitPhoto } from "./photo.js";

export { contentsOf, documentIn } from "./contents.js";

const MEGABYTE = 2 ** 20;
const MAX_FILE_BYTES = 64 * MEGABYTE;
const MAX_FILES = 100;

type Attached = Blob & { name?: string };

/** Photos are fitted one at a time, since each takes about 50 MB while it is decoded. */
let lastPhoto: ReturnType<typeof fitPhoto> = Promise.resolve(undefined);

/**
 * Gives one part, or several for a long image.
 * @param position how many files come before this one in its message
 */
export async function readFile(
  file: Attached,
  position: number,
  options: FileOptions,
  signal: AbortSignal,
): Promise<FilePart[]> {
  const { maxFiles = MAX_FILES, prepareFile } = options;
  if (position >= maxFiles) return leftOut(file, { cause: "too-many", limit: maxFiles });
  const tooLarge = refuseIfLarge(file, options);
  if (tooLarge) return tooLarge;
  if (!prepareFile) return readBlob(file, options);

  let prepared: Attached | FilePart;
  try {
    const named = isNamed(file) ? file : new File([file], "", { type: file.type });
    const answer = await unlessAborted(() => prepareFile(named, { signal }), signal);
    prepared = await fromAnswer(answer, file);
  } catch (error) {
    const isReadable = await file
      .slice(0, 1)
      .arrayBuffer()
      .then(Boolean, () => false);
    if (!isReadable) return leftOut(file, { cause: "unreadable" });
    return leftOut(file, { cause: "unprepared", details: messageOf(error) });
  }
  if ("url" in prepared) return [prepared];
  return refuseIfLarge(prepared, options) ?? readBlob(prepared, options);
}

async function readBlob(file: Attached, { scaleImages }: FileOptions): Promise<FilePart[]> {
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const kind = await kindOf(bytes, file.type ?? "", file.name);
    if ("problem" in kind) return leftOut(file, { cause: kind.problem });
    const { mediaType, text } = kind;
    const isPhoto = scaleImages !== false && mediaType.startsWith("image/");
    const fitted =
      isPhoto && (await (lastPhoto = lastPhoto.then(() => fitPhoto(bytes, mediaType))));
    if (fitted === "damaged") return leftOut(file, { cause: fitted });
    if (!fitted) return [partOf(text ?? bytes, mediaType, file.name)];
    const parts: FilePart[] = [];
    for (const [at, piece] of fitted.entries()) {
      const name = fitted.length > 1 ? numbered(file.name, at + 1, fitted.length) : file.name;
      parts.push(partOf(new Uint8Array(await piece.arrayBuffer()), piece.type, name));
    }
    return parts;
  } catch (error) {
    return leftOut(file, { cause: "unreadable", details: messageOf(error) });
  }
}

/** As in `orders (2 of 9).png`. */
function numbered(name = "image", number: number, count: number): string {
  return name.replace(/(\.\w+)?$/, ` (${number} of ${count})$&`);
}

async function fromAnswer(answer: PreparedFile, file: Attached): Promise<Attached | FilePart> {
  if (answer === undefined || answer === null) return file;
  if (typeof answer === "object" && "arrayBuffer" in answer) {
    return isNamed(answer) ? answer : new File([answer], file.name ?? "", { type: answer.type });
  }
  const link = typeof answer === "string" || answer instanceof URL ? { url: `${answer}` } : answer;
  if (typeof link.url !== "string" || !link.url) {
    throw new TypeError("prepareFile must give a file, a URL or nothing.");
  }
  const { url, filename = file.name, mediaType = await typeOf(file) } = link;
  return { type: "file", mediaType, url, ...(filename && { filename }) };
}

/** An upload may be very large, so its type is told from its start. */
async function typeOf(file: Attached): Promise<string> {
  const head = new Uint8Array(await file.slice(0, MEGABYTE).arrayBuffer());
  const kind = await kindOf(head, file.type, file.name);
  return "mediaType" in kind ? kind.mediaType : file.type || "application/octet-stream";
}

/** The app's function may not heed the signal. */
function unlessAborted<Value>(work: () => Value, signal: AbortSignal): Promise<Awaited<Value>> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason as Error));
    Promise.resolve(work()).then(resolve, reject);
  });
}

function refuseIfLarge(file: Attached, options: FileOptions): FilePart[] | undefined {
  const { maxFileBytes = MAX_FILE_BYTES } = options;
  if (!(file.size > maxFileBytes)) return undefined;
  // An app states its limit in either kind of megabyte.
  const megabytes = maxFileBytes / (maxFileBytes % 1_000 === 0 ? 1e6 : MEGABYTE);
  return leftOut(file, { cause: "too-large", limit: Number(megabytes.toPrecision(3)) });
}

function leftOut({ name, type }: Attached, problem: Omit<LeftOut, "text">): FilePart[] {
  const mediaType = type || "application/octet-stream";
  const file: FilePart = { type: "file", mediaType, url: NO_DATA, ...(name && { filename: name }) };
  return [withLeftOut(file, problem)];
}

function isNamed(file: Blob): file is File {
  return "name" in file;
}
