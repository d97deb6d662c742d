import { version } from "../../../generated/types.js";
import { fatal, messageOf, MillraceError } from "../error.js";
import { sources, type WasmSource, type WasmSources } from "./configure.js";
import { importLazily } from "./lazy.js";
import { unpack } from "./unpack.js";

/** Wasm memory never shrinks, so an instance that has grown past this takes no new runs. */
const RETIREMENT_BYTES = 64 * 2 ** 20;

/** A build as the package carries it: a primary module, and parts that add functions to it. */
export interface Inlined {
  primary: Download;
  parts: Record<string, Download>;
}

type Download = () => Promise<{ default: string }>;

interface Bindings {
  initSync(options: { module: WebAssembly.Module }): { memory: WebAssembly.Memory };
  version(): string;
}

export class Instance<Exports> {
  hasTrapped = false;
  /** One for each run in progress. */
  readonly trapListeners = new Set<(error: MillraceError) => void>();
  readonly #linked = new Set<string>();
  readonly #linking = new Map<string, Promise<unknown>>();

  constructor(
    readonly exports: Exports,
    private readonly memory: WebAssembly.Memory,
    /** Absent for a whole binary, which has every part. */
    private readonly link?: (part: string) => Promise<unknown>,
  ) {}

  has(part: string): boolean {
    return !this.link || this.#linked.has(part);
  }

  /** Adds a part's functions. Calling one before that traps. `undefined` if they are there. */
  load(part: string): Promise<unknown> | undefined {
    if (!this.link || this.#linked.has(part)) return undefined;
    const linking =
      this.#linking.get(part) ??
      this.link(part)
        .then(() => this.#linked.add(part))
        .finally(() => this.#linking.delete(part));
    this.#linking.set(part, linking);
    return linking;
  }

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

/**
 * Returns a function that gives the instance for a new run, compiling the build only once.
 * The instance has the parts that are named.
 */
export function instanceLoader<Exports extends Bindings>(
  build: keyof WasmSources,
  createBindings: () => Exports,
  { primary, parts }: Inlined,
): (needed: string[]) => Promise<Instance<Exports>> {
  let source: WasmSource | undefined;
  let current: { module: WebAssembly.Module; instance: Instance<Exports> } | undefined;
  /** By part. The primary module, or a whole binary, is under the empty name. */
  const compiled = new Map<string, Promise<WebAssembly.Module>>();

  const downloads = new Map(
    Object.entries({ ...parts, "": primary }).map(([part, load]) => [
      part,
      importLazily(load, "default"),
    ]),
  );

  async function binaryOf(part: string): Promise<WasmSource> {
    if (source && !part) return source;
    const download = downloads.get(part) as Download;
    return unpack((await download()).default);
  }

  function compileOnce(part: string): Promise<WebAssembly.Module> {
    let module = compiled.get(part);
    if (!module) {
      module = binaryOf(part).then(compile);
      compiled.set(part, module);
      module.catch(() => compiled.get(part) === module && compiled.delete(part));
    }
    return module;
  }

  return async (needed) => {
    if (source !== sources[build]) compiled.delete("");
    const from = (source = sources[build]);
    try {
      if (!from) for (const part of needed) void compileOnce(part);
      const module = await compileOnce("");
      if (current?.module !== module || !current.instance.isUsable) {
        const exports = createBindings();
        const shared = exports.initSync({ module });
        if (exports.version() !== version) throw new Error(`it is version ${exports.version()}`);
        const link = (name: string): Promise<unknown> =>
          compileOnce(name).then((secondary) => WebAssembly.instantiate(secondary, { "": shared }));
        current = {
          module,
          instance: new Instance(exports, shared.memory, from ? undefined : link),
        };
      }
    } catch (error) {
      compiled.delete("");
      throw error instanceof MillraceError ? error : explain(error, from, build);
    }
    const { instance } = current;
    for (const part of needed) await instance.load(part);
    return instance;
  };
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
