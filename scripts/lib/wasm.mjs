import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { announce, capture, probe, run, ScriptError } from "./commands.mjs";
import { config, featureArguments, wasmTarget } from "./config.mjs";
import { crateNotices } from "./notices.mjs";
import { pack } from "./wasm/pack.mjs";
import { trapOnPanic } from "./wasm/panics.mjs";
import { generated, root } from "./paths.mjs";
import { split } from "./wasm/split.mjs";
import { ensureToolchain } from "./toolchain.mjs";

const inputs = [
  "Cargo.lock",
  "Cargo.toml",
  "cdylib/Cargo.toml",
  "cdylib/lib.rs",
  "examples/models.rs",
  "examples/typescript.rs",
  "scripts/lib/notices.mjs",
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
  writeMerger();
  write(
    "notices.txt",
    crateNotices("Cargo.toml", Object.keys(config.builds).map(featureArguments)),
  );
  fs.writeFileSync(stamp, hash);
}

/** The environment for any cargo command that targets wasm. */
export function wasmEnvironment(rustc = config.flags.rustc) {
  const flags = [
    ...rustc,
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
  const text = join(folder, `${name}.wat`);
  const named = join(folder, "named.wasm");
  const { features } = config.flags;
  fs.writeFileSync(text, trapOnPanic(capture(["wasm-dis", join(folder, `${name}_bg.wasm`)])));
  run(["wasm-opt", ...features, ...config.flags["wasm-opt"], "--debuginfo", text, "-o", named]);
  const whole = join(generated, `${name}.wasm`);
  run(["wasm-opt", ...features, "--strip-debug", named, "-o", whole]);
  checkForPaths(whole);
  const files = { linked: linkerOutput(), optimised: named, folder };
  await writeInlined(name, split(files, config.builds[name]));
  writeBindings(name, folder);
}

/** @param {string} binary */
export function checkForPaths(binary) {
  const bytes = fs.readFileSync(binary);
  const leaked = [join(cargoHome, "registry"), join(root, "src")].find((path) =>
    bytes.includes(path),
  );
  if (leaked) throw new ScriptError(`${binary} contains the path ${leaked}`);
}

/** Where cargo leaves the binary that wasm-pack starts from. */
function linkerOutput() {
  const metadata = JSON.parse(capture(["cargo", "metadata", "--no-deps", "--format-version=1"]));
  return join(metadata.target_directory, wasmTarget, "release/millrace_cdylib.wasm");
}

/**
 * Writes a JavaScript module for a build's primary module, one for each part, and their list.
 * @param {string} name
 * @param {Map<string, Buffer>} modules
 */
async function writeInlined(name, modules) {
  const imports = [];
  for (const [part, binary] of modules) {
    write(`${name}-${part}.js`, `export default "${await pack(binary)}";\n`);
    if (part !== "primary") imports.push(`  "${part}": () => import("./${name}-${part}.js"),\n`);
  }
  write(`${name}-primary.d.ts`, "declare const packed: string;\nexport default packed;\n");
  write(`${name}-parts.js`, `export default {\n${imports.join("")}};\n`);
  write(
    `${name}-parts.d.ts`,
    `declare const parts: Record<string, () => Promise<{ default: string }>>;
export default parts;
`,
  );
}

function writeMerger() {
  const binary = join(root, "pkg/wasm/merge.wasm");
  run(["wasm-opt", "-Oz", "scripts/lib/wasm/merge.wat", "-o", binary]);
  write("merge.js", `export default "${fs.readFileSync(binary, "base64")}";\n`);
  write("merge.d.ts", "declare const base64: string;\nexport default base64;\n");
}

/**
 * wasm-bindgen's glue keeps its instance in module variables. Wrapped in a function, each call
 * has its own, so an instance that trapped can be replaced.
 * @param {string} name
 * @param {string} folder wasm-pack's output
 * @param {string} [output] where to write
 */
export function writeBindings(name, folder, output = generated) {
  const { outputFiles } = buildSync({
    absWorkingDir: root,
    // This leaves out the default export, a loader that is not used.
    stdin: { contents: `export * from "./${name}.js";`, resolveDir: folder },
    bundle: true,
    format: "esm",
    write: false,
    // A `new URL(..., import.meta.url)` would make an app's bundler look for the binary.
    logOverride: { "empty-import-meta": "error" },
  });
  const body = withWholeStrings(outputFiles[0].text).replace(/^export (?={)/m, "return ");
  const wrapped = `export default function createBindings() {\n${body}}\n`;
  fs.writeFileSync(join(output, `${name}-bindings.js`), wrapped);
  fs.copyFileSync(join(folder, `${name}.d.ts`), join(output, `${name}-glue.d.ts`));
  fs.writeFileSync(
    join(output, `${name}-bindings.d.ts`),
    `import type * as glue from "./${name}-glue.js";
export type * from "./${name}-glue.js";
export type Bindings = Omit<typeof glue, "default">;
export default function createBindings(): Bindings;
`,
  );
}

/**
 * The glue copies ASCII into wasm one character at a time, unless it is given no `realloc`. Our
 * strings are long, so this keeps only that other way, which is one call to `TextEncoder`.
 * @param {string} glue
 */
function withWholeStrings(glue) {
  if (!glue.includes("passStringToWasm0")) return glue;
  const bothWays = /^ {2}if \(realloc === void 0\) {\n([^]*?)^ {2}}\n[^]*?^}/m;
  if (!bothWays.test(glue)) throw new ScriptError("wasm-bindgen's passStringToWasm0 has changed");
  return glue.replace(bothWays, "$1}").replaceAll(", wasm.__wbindgen_realloc)", ")");
}

function hashInputs() {
  const sources = ["src", "scripts/lib/wasm"]
    .flatMap((folder) => {
      const paths = fs.readdirSync(join(root, folder), { recursive: true, encoding: "utf8" });
      return paths.map((path) => join(folder, path));
    })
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
