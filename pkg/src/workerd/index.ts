// `millrace` in workerd, which runs imported wasm but refuses to compile bytes.

import compiled from "../agent.wasm";
import * as millrace from "../index.js";
import { type DocumentReader, documentReaders, sources } from "../shim/wasm/configure.js";

export * from "../index.js";

// Set on use, because the package promises bundlers that importing it has no effect.
export const createAgent: typeof millrace.createAgent = (options) => {
  sources.agent ??= compiled;
  documentReaders.load = loadReader;
  return millrace.createAgent(options);
};

async function loadReader(name: DocumentReader): Promise<WebAssembly.Module> {
  const reader = await (name === "pdf" ? import("../pdf.wasm") : import("../office.wasm"));
  return reader.default;
}
