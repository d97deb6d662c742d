import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { root } from "./paths.mjs";

/**
 * @typedef {object} Config
 * @property {Record<"rust" | "wasm-pack" | "wasm-bindgen" | "binaryen" | "node", string>} tools
 * @property {Record<"rustc" | "wasm-opt" | "features", string[]>} flags
 * @property {Record<string, { features: string[], base?: string, parts: Record<string, string[]> }>} builds
 * @property {Record<string, Budget & { reply?: boolean, queries?: string[] }>} downloads
 * @property {Record<string, Budget>} sizes
 */

/** @typedef {{ app: string, target: number }} Budget */

export const config = /** @type {Config} */ (
  parse(readFileSync(join(root, "wasm-pack.toml"), "utf8"))
);

export const wasmTarget = "wasm32-unknown-unknown";

/**
 * The cargo arguments that select one build.
 * @param {string} build
 */
export function featureArguments(build) {
  return ["--no-default-features", "--features", config.builds[build].features.join(",")];
}
