import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { announce, capture, probe, run, ScriptError } from "./commands.mjs";
import { config, featureArguments } from "./config.mjs";
import { crateNotices } from "./notices.mjs";
import { trapOnPanic } from "./panics.mjs";
import { generated, root } from "./paths.mjs";
import { ensureToolchain } from "./toolchain.mjs";

const inputs = [
  "Cargo.lock",
  "Cargo.toml",
  "cdylib/Cargo.toml",
  "cdylib/lib.rs",
  "examples/models.rs",
  "examples/typescript.rs",
  "scripts/lib/notices.mjs",
  "scripts/lib/panics.mjs",
  "scripts/lib/wasm.mjs",
  "wasm-pack.toml",
];
const cargoHome = process.env.CARGO_HOME || join(homedir(), ".cargo");

/** Fills pkg/generated from the crate, unless it was made from the same inputs. */
export async function buildRust() {
  const stamp = join(generated, "inputs.sha256");
  const hash = hashInputs();
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === hash) return;

  ensureToolchain();
  fs.mkdirSync(generated, { recursive: true });
  fs.rmSync(stamp, { force: true });
  announce("Generating TypeScript types");
  const printedBy = (name) => capture(["cargo", "run", "--example", name, "--features=typescript"]);
  write("types.ts", printedBy("typescript"));
  write("models.ts", printedBy("models"));
  for (const name of Object.keys(config.builds)) await buildWasm(name);
  write("notices.txt", crateNotices());
  fs.writeFileSync(stamp, hash);
}

/** The environment for any cargo command that targets wasm. */
export function wasmEnvironment() {
  const flags = [
    ...config.flags.rustc,
    // Panic locations would otherwise name the builder's folders.
    `--remap-path-prefix=${cargoHome}=cargo`,
    `--remap-path-prefix=${probe(["rustc", "--print", "sysroot"])}=rust`,
  ];
  return { CARGO_ENCODED_RUSTFLAGS: flags.join("\x1f") };
}

/** @param {string} name */
async function buildWasm(name) {
  announce(`Building ${name}.wasm`);
  const folder = join(root, "pkg/wasm", name);
  const output = ["--out-dir", folder, "--out-name", name, "--no-pack"];
  const mode = ["--target", "web", "--mode", "no-install"];
  run(["wasm-pack", "build", "cdylib", ...mode, ...output, "--", ...featureArguments(name)], {
    env: wasmEnvironment(),
  });
  const optimised = join(generated, `${name}.wasm`);
  const text = join(folder, `${name}.wat`);
  run(["wasm-dis", join(folder, `${name}_bg.wasm`), "-o", text]);
  fs.writeFileSync(text, trapOnPanic(fs.readFileSync(text, "utf8")));
  run(["wasm-opt", ...config.flags["wasm-opt"], text, "-o", optimised]);
  await writeBinary(name, fs.readFileSync(optimised));
  writeBindings(name, folder);
}

/**
 * Gzipped before base64, since base64 of plain wasm compresses a third worse.
 * @param {string} name
 * @param {Buffer} binary
 */
async function writeBinary(name, binary) {
  const leaked = [join(cargoHome, "registry"), join(root, "src")].find((path) =>
    binary.includes(path),
  );
  if (leaked) throw new ScriptError(`${name}.wasm contains the path ${leaked}`);

  // Ordinary gzip, 4% smaller than zlib's best.
  const { gzipAsync } = await import("@gfx/zopfli");
  const gzipped = Buffer.from(await gzipAsync(binary, { numiterations: 5 }));
  write(`${name}-binary.js`, `export default "${gzipped.toString("base64")}";\n`);
  write(`${name}-binary.d.ts`, "declare const binary: string;\nexport default binary;\n");
  console.error(`${name}.wasm: ${binary.length} bytes, ${gzipped.length} gzipped`);
}

/**
 * wasm-bindgen's glue keeps its instance in module variables. Wrapped in a function, each call
 * has its own, so an instance that trapped can be replaced.
 * @param {string} name
 * @param {string} folder wasm-pack's output
 */
function writeBindings(name, folder) {
  const { outputFiles } = buildSync({
    absWorkingDir: root,
    // This leaves out the default export, a loader that is not used.
    stdin: { contents: `export * from "./${name}.js";`, resolveDir: folder },
    bundle: true,
    format: "iife",
    globalName: "bindings",
    write: false,
    // A `new URL(..., import.meta.url)` would make an app's bundler look for the binary.
    logOverride: { "empty-import-meta": "error" },
  });
  write(
    `${name}-bindings.js`,
    `export default function createBindings() {\n${outputFiles[0].text}return bindings;\n}\n`,
  );
  fs.copyFileSync(join(folder, `${name}.d.ts`), join(generated, `${name}-glue.d.ts`));
  write(
    `${name}-bindings.d.ts`,
    `import type * as glue from "./${name}-glue.js";
export type * from "./${name}-glue.js";
export type Bindings = Omit<typeof glue, "default">;
export default function createBindings(): Bindings;
`,
  );
}

function hashInputs() {
  const sources = fs
    .readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })
    .map((path) => join("src", path))
    .filter((path) => fs.statSync(join(root, path)).isFile());
  const hash = createHash("sha256");
  for (const path of [...inputs, ...sources.sort()]) {
    hash.update(`${path}\0`).update(fs.readFileSync(join(root, path)));
  }
  return hash.digest("hex");
}

/**
 * @param {string} name
 * @param {string} text
 */
function write(name, text) {
  fs.writeFileSync(join(generated, name), text);
}
