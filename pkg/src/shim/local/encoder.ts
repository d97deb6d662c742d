// The core's encoder of other projects' protocols. Only the handler's routes for those load it.

import type { WireEncoder } from "../../../generated/agent-bindings.js";
import { check } from "../error.js";
import { loadInstance } from "./run.js";

/** `Setup` in `src/encode/mod.rs` describes it. */
export type EncoderSetup = { protocol: "ai-sdk" | "ag-ui" } & Record<string, unknown>;

export async function createEncoder(setup: EncoderSetup): Promise<WireEncoder> {
  const instance = await loadInstance(["extended", "encoders"]);
  const encoder = instance.exports.WireEncoder.create(JSON.stringify(setup));
  check(encoder, "messages", "nested less deeply");
  return encoder;
}
