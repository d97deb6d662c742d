// `millrace` in workerd, which runs imported wasm but refuses to compile bytes.

import compiled from "../agent.wasm";
import * as millrace from "../index.js";
import { sources } from "../shim/wasm/configure.js";

export * from "../index.js";

// Set on use, because the package promises bundlers that importing it has no effect.
export const createAgent: typeof millrace.createAgent = (options) => {
  sources.agent ??= compiled;
  return millrace.createAgent(options);
};
