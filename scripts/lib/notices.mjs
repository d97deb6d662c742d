import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { capture, ScriptError } from "./commands.mjs";
import { wasmTarget } from "./config.mjs";
import { root } from "./paths.mjs";

/** @typedef {{ name: string, version: string, license: string }} Package */
/** @typedef {Package & { authors: string[], manifest_path: string }} Crate */

/**
 * The licence notices of the crates that are linked into the binaries.
 * @param {string} manifest
 * @param {string[][]} selections the cargo arguments of each binary
 */
export function crateNotices(manifest, selections) {
  const project = `--manifest-path=${manifest}`;
  const tree = [project, "--target", wasmTarget, "--edges=normal,no-proc-macro", "--prefix=none"];
  const linked = selections
    .flatMap((selection) => capture(["cargo", "tree", ...tree, ...selection]).split("\n"))
    .map((line) => line.split(" ", 2).join(" "));
  const metadata = ["--format-version=1", "--all-features", "--filter-platform", wasmTarget];
  /** @type {Crate[]} */
  const crates = JSON.parse(capture(["cargo", "metadata", project, ...metadata])).packages;
  return crates
    .filter(({ name }) => !name.startsWith("millrace"))
    .filter(({ name, version }) => linked.includes(`${name} v${version}`))
    .map((crate) => notice(crate, crate.authors.join(", "), dirname(crate.manifest_path)))
    .join("");
}

/**
 * The licence notices of the npm packages that are bundled.
 * @param {string[]} inputs the bundle's source files
 */
export function packageNotices(inputs) {
  const folders = inputs.flatMap((path) => path.match(/.*node_modules\/(?:@.+?\/)?[^/]+/) ?? []);
  return [...new Set(folders)]
    .map((folder) => {
      const manifest = JSON.parse(readFileSync(resolve(root, folder, "package.json"), "utf8"));
      return notice(manifest, manifest.author?.name ?? manifest.author, resolve(root, folder));
    })
    .join("");
}

/**
 * @param {Package} details
 * @param {string} authors
 * @param {string} folder
 */
function notice({ name, version, license }, authors, folder) {
  const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  const file = files.find((file) => /mit/i.test(file)) ?? files[0];
  if (!file && !/\bMIT\b/.test(license)) throw new ScriptError(`${name} has no licence file`);
  // Some MIT packages publish no licence file; the terms are then those of ours.
  const terms = readFileSync(file ? join(folder, file) : join(root, "LICENSE"), "utf8");
  const text = file ? terms : terms.replace(/^Copyright .*/m, `Copyright (c) ${authors || name}`);
  return `${"=".repeat(80)}\n${name} ${version} (${license})\n\n${text.trim()}\n\n`;
}
