// A model's file: where it comes from, how large it is, and running it with wllama.

import type { Wllama } from "@wllama/wllama";
import wasm from "@wllama/wllama/esm/wasm/wllama.wasm?url";
import type { LoadEngine } from "millrace/page-model";

/** About the smallest model that was trained to call tools. It is under the Apache licence. */
export const DEFAULT_URL =
  "https://huggingface.co/Qwen/Qwen3-0.6B-GGUF/resolve/main/Qwen3-0.6B-Q8_0.gguf";
export const CONTEXT_TOKENS = 4096;

const MAGIC = "GGUF";
const ENGINE_CACHE = "millrace-demo engine";
const PATIENCE_MS = 10_000;

/** A model that the browser has, or will download. It is plain JSON, to be kept for the next visit. */
export interface Gguf {
  name: string;
  /** Also the key of its copy in the browser. A file from the device has a made-up one. */
  url: string;
  /** What is left to download. */
  bytes: number;
}

const FROM_DEVICE = "device:";

async function newEngine(code: string = wasm): Promise<Wllama> {
  const { Wllama, LoggerWithoutDebug } = await import("@wllama/wllama");
  return new Wllama({ default: code }, { logger: LoggerWithoutDebug, suppressNativeLog: true });
}

/** The engine's code is too large to give every visitor, so it is kept once it has been needed. */
async function keptCode(signal: AbortSignal): Promise<Blob> {
  const cache = await caches.open(ENGINE_CACHE);
  if (!(await cache.match(wasm))) {
    for (const older of await cache.keys()) await cache.delete(older);
    await cache.add(new Request(wasm, { signal }));
  }
  const bytes = await ((await cache.match(wasm)) as Response).blob();
  return new Blob([bytes], { type: "application/wasm" });
}

/** Finds out what an address holds, without downloading it. */
export async function ggufAt(typed: string): Promise<Gguf> {
  const address = URL.canParse(typed) ? new URL(typed) : undefined;
  if (!address?.protocol.startsWith("http") || !address.pathname.endsWith(".gguf"))
    throw new Error("Give the web address of a .gguf file.");
  // Hugging Face's address bar shows a page about the file.
  const url = address.origin + address.pathname.replace("/blob/", "/resolve/");
  const name = nameOf(url.slice(url.lastIndexOf("/") + 1));
  const { modelManager } = await newEngine();
  if ((await modelManager.getModels()).some((model) => model.url === url))
    return { name, url, bytes: 0 };

  const { ModelManager } = await import("@wllama/wllama");
  const sizes = await Promise.all(ModelManager.parseModelUrl(url).map(sizeOf));
  return { name, url, bytes: sizes.reduce((sum, size) => sum + size) };
}

async function sizeOf(url: string): Promise<number> {
  const { host } = new URL(url);
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const { ok, status, headers } = await fetch(url, { method: "HEAD", signal }).catch((cause) => {
    throw new Error(`${host} does not answer, or does not let this page read from it.`, { cause });
  });
  if (!ok) throw new Error(`${host} answers ${status} for that file.`);
  const size = Number(headers.get("content-length"));
  if (!size) throw new Error(`${host} does not say how large that file is.`);
  return size;
}

/** Copies a file into the browser's storage, since a page cannot open it again after a reload. */
export async function ggufFrom(file: File): Promise<Gguf> {
  if ((await file.slice(0, MAGIC.length).text()) !== MAGIC)
    throw new Error(`${file.name} is not a GGUF file.`);
  const { cacheManager } = await newEngine();
  const url = FROM_DEVICE + "model.gguf";
  const metadata = { originalURL: url, originalSize: file.size, etag: "" };
  await cacheManager.write(await cacheManager.getNameFromURL(url), file.stream(), metadata);
  return { name: nameOf(file.name), url, bytes: 0 };
}

/** Frees the storage that models take. */
export async function deleteGgufs(): Promise<void> {
  await (await newEngine()).cacheManager.clear();
  await caches.delete(ENGINE_CACHE);
}

/** `free` gives back the memory of whatever `load` has loaded. */
export function engineFor({ url }: Gguf): { load: LoadEngine; free(): void } {
  let engine: Wllama | undefined;
  const load: LoadEngine = async ({ signal, onProgress }) => {
    const code = URL.createObjectURL(await keptCode(signal));
    const loading = (engine = await newEngine(code));
    const settings = { n_ctx: CONTEXT_TOKENS, n_parallel: 1 };
    try {
      await loading.loadModelFromUrl(url, { ...settings, signal, progressCallback: onProgress });
      signal.throwIfAborted();
      return loading;
    } catch (error) {
      void loading.exit();
      throw error;
    } finally {
      URL.revokeObjectURL(code);
    }
  };
  return { load, free: () => void engine?.exit() };
}

function nameOf(filename: string): string {
  return filename.replace(/\.gguf$/i, "");
}
