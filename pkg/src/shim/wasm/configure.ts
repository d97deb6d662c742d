/** A URL to fetch, the bytes, or a compiled module. */
export type WasmSource = string | URL | BufferSource | WebAssembly.Module;

export interface WasmSources {
  /** The package's `millrace/agent.wasm`, for `createAgent`. */
  agent?: WasmSource;
  /** The package's `millrace/remote.wasm`, for `connect`. */
  remote?: WasmSource;
}

export const sources: WasmSources = {};

export type DocumentReader = "office" | "pdf";

/** Set where the inlined readers of documents cannot be compiled. */
export const documentReaders: { load?(name: DocumentReader): Promise<WebAssembly.Module> } = {};

/**
 * Uses self-hosted binaries in place of the inlined ones, from the next run on.
 *
 * @example
 * configureWasm({ agent: "/assets/agent.wasm", remote: "/assets/remote.wasm" });
 */
export function configureWasm(binaries: WasmSources): void {
  Object.assign(sources, binaries);
}
