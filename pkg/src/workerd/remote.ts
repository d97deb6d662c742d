// `millrace/remote` in workerd. See index.ts for why it differs.

import compiled from "../remote.wasm";
import * as remote from "../conversation/remote/index.js";
import { sources } from "../shim/wasm/configure.js";

export * from "../conversation/remote/index.js";

export const connect: typeof remote.connect = (options) => {
  sources.remote ??= compiled;
  return remote.connect(options);
};
