// Builds the readers of documents, from the crate in documents/.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { announce, run } from "./commands.mjs";
import { config, wasmTarget } from "./config.mjs";
import { crateNotices } from "./notices.mjs";
import { cache, generated, root } from "./paths.mjs";
import { ensureToolchain } from "./toolchain.mjs";
import { checkForPaths, wasmEnvironment, writeBindings } from "./wasm.mjs";
import { pack } from "./wasm/pack.mjs";

/** Each is a feature of the crate, and a binary of its own. */
export const READERS = ["office", "pdf"];
export const MANIFEST = "documents/Cargo.toml";
/** A reader traps when it needs more, which bounds what a file can unpack to. */
const MAX_MEMORY_BYTES = 512 * 2 ** 20;

/** Vite warns of a chunk over 500 KB. */
const PIECE_LENGTH = 400_000;

/** Fills pkg/generated. The crate seldom changes and is slow to build, so its output is cached. */
export async function buildReaders() {
  const built = join(cache, "documents", hashInputs());
  if (!fs.existsSync(built)) {
    ensureToolchain();
    fs.mkdirSync(join(cache, "documents"), { recursive: true });
    const folder = fs.mkdtempSync(`${built}-`);
    try {
      for (const name of READERS) await buildReader(name, folder);
      const notices = crateNotices(MANIFEST, [["--all-features"]]);
      fs.writeFileSync(join(folder, "documents-notices.txt"), notices);
      // Another build may have got there first.
      if (!fs.existsSync(built)) fs.renameSync(folder, built);
    } finally {
      fs.rmSync(folder, { recursive: true, force: true });
    }
  }
  fs.cpSync(built, generated, { recursive: true });
}

/**
 * @param {string} name
 * @param {string} output
 */
async function buildReader(name, output) {
  announce(`Building ${name}.wasm`);
  const target = join(root, "target/documents");
  const flags = ["-Ctarget-feature=+simd128", `-Clink-arg=--max-memory=${MAX_MEMORY_BYTES}`];
  const env = { ...wasmEnvironment(flags), CARGO_TARGET_DIR: target };
  const selection = ["--manifest-path", MANIFEST, "--target", wasmTarget, "--features", name];
  run(["cargo", "build", "--release", ...selection], { env });

  const linked = join(target, wasmTarget, "release/millrace_documents.wasm");
  const folder = join(root, "pkg/wasm", name);
  const mode = ["--target", "web", "--typescript", "--omit-default-module-path"];
  run(["wasm-bindgen", linked, ...mode, "--out-dir", folder, "--out-name", name]);
  const binary = join(output, `${name}.wasm`);
  const passes = [...config.flags.features, "-Oz", "--strip-debug", "--strip-producers"];
  run(["wasm-opt", ...passes, join(folder, `${name}_bg.wasm`), "-o", binary]);
  checkForPaths(binary);

  writeInlined(name, await pack(fs.readFileSync(binary), { isQuick: true }), output);
  writeBindings(name, folder, output);
}

/**
 * Writes a module for each piece of a packed binary, and one that lists them.
 * @param {string} name
 * @param {string} packed
 * @param {string} output
 */
function writeInlined(name, packed, output) {
  const imports = [];
  for (let start = 0; start < packed.length; start += PIECE_LENGTH) {
    const file = `${name}-piece-${imports.length}.js`;
    const piece = packed.slice(start, start + PIECE_LENGTH);
    fs.writeFileSync(join(output, file), `export default "${piece}";\n`);
    imports.push(`() => import("./${file}")`);
  }
  fs.writeFileSync(join(output, `${name}-pieces.js`), `export default [${imports.join(", ")}];\n`);
  fs.writeFileSync(
    join(output, `${name}-pieces.d.ts`),
    "declare const pieces: (() => Promise<{ default: string }>)[];\nexport default pieces;\n",
  );
}

function hashInputs() {
  const sources = fs
    .readdirSync(join(root, "documents/src"), { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".rs"))
    .map((path) => join("documents/src", path));
  const scripts = ["scripts/lib/documents.mjs", "scripts/lib/wasm/pack.mjs"];
  const hash = createHash("sha256");
  hash.update(JSON.stringify([config.tools, config.flags.features]));
  hash.update(`${writeBindings}${crateNotices}`);
  for (const path of [MANIFEST, "documents/Cargo.lock", ...scripts, ...sources.sort()]) {
    hash.update(`${path}\0`).update(fs.readFileSync(join(root, path)));
  }
  return hash.digest("hex").slice(0, 16);
}
