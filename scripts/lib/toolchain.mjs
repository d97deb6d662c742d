import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { probe, which } from "./commands.mjs";
import { config, wasmTarget } from "./config.mjs";
import { ensureTool, fromCondaForge, fromCrate } from "./install.mjs";
import { root } from "./paths.mjs";

const { tools } = config;

/**
 * Puts Rust with the wasm target, wasm-pack, wasm-bindgen and wasm-opt on PATH.
 * `withTestRunner` adds wasm-bindgen's test runner, which takes much longer to compile.
 */
export function ensureToolchain({ withTestRunner = false } = {}) {
  ensureTool({
    name: `rust-${tools.rust}`,
    isUsable: canBuildWasm,
    installers: (prefix) => [
      // Where it cannot reach its server, rustup waits without end.
      { command: ["rustup", "target", "add", wasmTarget], timeout: 60_000 },
      fromCondaForge(prefix, `rust=${tools.rust}`, `rust-std-${wasmTarget}=${tools.rust}`),
    ],
  });
  ensureTool({
    name: `wasm-pack-${tools["wasm-pack"]}`,
    isUsable: () => isAtLeast(versionOf("wasm-pack"), tools["wasm-pack"]),
    installers: (prefix) => [
      fromCondaForge(prefix, `wasm-pack=${tools["wasm-pack"]}`),
      fromCrate(prefix, `wasm-pack@${tools["wasm-pack"]}`),
    ],
  });
  const programs = ["wasm-bindgen", ...(withTestRunner ? ["wasm-bindgen-test-runner"] : [])];
  ensureTool({
    name: `wasm-bindgen-${tools["wasm-bindgen"]}`,
    isUsable: () => programs.every((program) => versionOf(program) === tools["wasm-bindgen"]),
    installers: (prefix) => [
      ...(withTestRunner ? [] : [fromCrate(prefix, "--path", "scripts/wasm-bindgen", "--locked")]),
      // Its default feature is TLS, which a driver on this machine does not need.
      fromCrate(prefix, `wasm-bindgen-cli@${tools["wasm-bindgen"]}`, "--no-default-features"),
    ],
  });
  ensureTool({
    name: `binaryen-${tools.binaryen}`,
    isUsable: () => isAtLeast(versionOf("wasm-opt"), tools.binaryen),
    installers: (prefix) => [
      fromCondaForge(prefix, `binaryen=${tools.binaryen}`),
      { command: ["npm", "install", "-g", "--prefix", prefix, `binaryen@${tools.binaryen}`] },
    ],
  });
}

/** The path of the newer Node. PATH is left as it was, so other steps keep the user's Node. */
export function ensureNewerNode() {
  const before = process.env.PATH;
  ensureTool({
    name: `node-${tools.node}`,
    isUsable: () => isAtLeast(versionOf("node"), tools.node),
    installers: (prefix) => [
      fromCondaForge(prefix, `nodejs=${tools.node}`),
      { command: ["npm", "install", "-g", "--prefix", prefix, `node@${tools.node}`] },
    ],
  });
  const node = /** @type {string} */ (which("node"));
  process.env.PATH = before;
  return node;
}

function canBuildWasm() {
  const manifest = readFileSync(join(root, "Cargo.toml"), "utf8");
  const oldest = manifest.match(/^rust-version = "(.+)"/m)?.[1] ?? tools.rust;
  return (
    isAtLeast(versionOf("rustc"), oldest) &&
    existsSync(probe(["rustc", "--print", "target-libdir", "--target", wasmTarget]))
  );
}

/** @param {string} program */
function versionOf(program) {
  return probe([program, "--version"]).match(/\d+(\.\d+)*/)?.[0] ?? "0";
}

/**
 * @param {string} version
 * @param {string} oldest
 */
function isAtLeast(version, oldest) {
  return version.localeCompare(oldest, "en", { numeric: true }) >= 0;
}
