// Reads the text of a workbook, a document, a presentation or a PDF. The readers are in documents/.

import type createBindings from "../../../generated/office-bindings.js";
import type { LeftOut } from "../message.js";
import { sequence } from "../sequence.js";
import { type DocumentReader, documentReaders } from "../wasm/configure.js";
import { importLazily } from "../wasm/lazy.js";
import { unpack } from "../wasm/unpack.js";

/** `omitted` lists what else the file holds, such as "pictures, charts". */
export type DocumentText = { text: string; omitted: string } | { problem: LeftOut["cause"] };

type Piece = () => Promise<{ default: string }>;

/** A reader's memory stops at 512 MiB. One that traps with this much has run out of it. */
const FULL_MEMORY_BYTES = 200 * 2 ** 20;

const downloads = {
  office: importLazily(() => import("./office-reader.js"), "pieces"),
  pdf: importLazily(() => import("./pdf-reader.js"), "pieces"),
};
const compiled = new Map<DocumentReader, WebAssembly.Module>();
/** Documents are read one at a time, which bounds the memory that they take together. */
const inTurn = sequence();

/** `pace` is awaited between the steps. Rejects only if the reader cannot be loaded. */
export async function readDocument(
  bytes: Uint8Array,
  name: DocumentReader,
  pace: () => unknown,
): Promise<DocumentText> {
  const { pieces, bindings } = await downloads[name]();
  const module = compiled.get(name) ?? (await compile(name, pieces));
  compiled.set(name, module);
  return inTurn(() => read(bytes, bindings(), module, pace));
}

async function compile(name: DocumentReader, pieces: Piece[]): Promise<WebAssembly.Module> {
  if (documentReaders.load) return documentReaders.load(name);
  const loaded = await Promise.all(pieces.map((piece) => importLazily(piece, "default")()));
  return WebAssembly.compile(await unpack(loaded.map((piece) => piece.default).join("")));
}

/** Each file has an instance of its own, since wasm memory never shrinks. */
async function read(
  bytes: Uint8Array,
  { initSync, Reader }: ReturnType<typeof createBindings>,
  module: WebAssembly.Module,
  pace: () => unknown,
): Promise<DocumentText> {
  const { memory } = initSync({ module });
  try {
    const reader = new Reader(bytes);
    while (reader.step()) await pace();
    const problem = reader.problem() as LeftOut["cause"] | undefined;
    const result = problem ? { problem } : { text: reader.text(), omitted: reader.omitted() };
    reader.free();
    return result;
  } catch {
    // The library for PDFs panics at a font or a feature that it does not know.
    return { problem: memory.buffer.byteLength > FULL_MEMORY_BYTES ? "too-long" : "unsupported" };
  }
}
