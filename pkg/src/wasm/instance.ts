import { version } from "../../generated/types.js";
import { fatal, messageOf, MillraceError } from "../error.js";
import { sources, type WasmSource, type WasmSources } from "./configure.js";

/** Wasm memory never shrinks, so an instance that has grown past this takes no new runs. */
const RETIREMENT_BYTES = 64 * 2 ** 20;

interface Bindings {
  initSync(options: { module: WebAssembly.Module }): { memory: WebAssembly.Memory };
  version(): string;
}

export class Instance<Exports> {
  hasTrapped = false;
  /** One for each run in progress. */
  readonly trapListeners = new Set<(error: MillraceError) => void>();

  constructor(
    readonly exports: Exports,
    private readonly memory: WebAssembly.Memory,
  ) {}

  get isUsable(): boolean {
    return !this.hasTrapped && this.memory.buffer.byteLength < RETIREMENT_BYTES;
  }

  /** After a trap nothing in the instance can be trusted, so every run on it fails. */
  trap(cause: unknown): void {
    if (this.hasTrapped) return;
    this.hasTrapped = true;
    const message = `The WebAssembly core stopped (${messageOf(cause)}). The next run gets a new one.`;
    const error = new MillraceError({ code: "wasm", message, retryable: true });
    for (const listener of [...this.trapListeners]) listener(error);
  }
}

/** Returns a function that gives the instance for a new run, compiling the build only once. */
export function instanceLoader<Exports extends Bindings>(
  build: keyof WasmSources,
  createBindings: () => Exports,
  gzippedBase64: string,
): () => Promise<Instance<Exports>> {
  let source: WasmSource | undefined;
  let compiled: Promise<WebAssembly.Module> | undefined;
  let current: { module: WebAssembly.Module; instance: Instance<Exports> } | undefined;

  return async () => {
    if (source !== sources[build]) [source, compiled] = [sources[build], undefined];
    const from = source;
    try {
      const module = await (compiled ??= from ? compile(from) : compileInlined(gzippedBase64));
      if (current?.module !== module || !current.instance.isUsable) {
        const exports = createBindings();
        const { memory } = exports.initSync({ module });
        if (exports.version() !== version) throw new Error(`it is version ${exports.version()}`);
        current = { module, instance: new Instance(exports, memory) };
      }
      return current.instance;
    } catch (error) {
      compiled = undefined;
      throw explain(error, from, build);
    }
  };
}

async function compileInlined(gzippedBase64: string): Promise<WebAssembly.Module> {
  // Fetching a `data:` URL would be shorter, but `connect-src 'self'` forbids it.
  const gzipped = new Response(decodeBase64(gzippedBase64));
  const inflated = gzipped.body?.pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(inflated).arrayBuffer());
}

function decodeBase64(text: string): Uint8Array<ArrayBuffer> {
  const { fromBase64 } = Uint8Array as { fromBase64?: typeof decodeBase64 };
  if (fromBase64) return fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

async function compile(source: WasmSource): Promise<WebAssembly.Module> {
  if (source instanceof WebAssembly.Module) return source;
  if (!isURL(source)) return WebAssembly.compile(source as BufferSource);
  // Streaming compilation would insist on the right MIME type.
  const response = await fetch(source);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  const bytes = new Uint8Array(await response.arrayBuffer());
  if (bytes[0] !== 0) throw new Error("the server sent something else, such as an HTML page");
  return WebAssembly.compile(bytes);
}

function isURL(source: WasmSource | undefined): source is string | URL {
  return typeof source === "string" || source instanceof URL;
}

function explain(error: unknown, source: WasmSource | undefined, build: string): MillraceError {
  const cause = messageOf(error);
  if (/unsafe-eval|content.security|\bCSP\b/i.test(cause)) {
    const advice = "Add 'wasm-unsafe-eval' to its script-src.";
    return fatal("wasm", `The page's content security policy blocks WebAssembly. ${advice}`);
  }
  const origin = isURL(source) ? ` from ${source}` : "";
  return fatal("wasm", `Could not load ${build}.wasm of Millrace ${version}${origin}: ${cause}`);
}
