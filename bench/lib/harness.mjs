// Runs the shared harness from a copy in the cache, with the packed package as a contender.
import * as fs from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { ensureBrowser } from "../../scripts/lib/browser.mjs";
import { announce, capture, run, ScriptError } from "../../scripts/lib/commands.mjs";
import { cache, root } from "../../scripts/lib/paths.mjs";
import { ensureNewerNode } from "../../scripts/lib/toolchain.mjs";

/** @typedef {{ samples: Record<string, number>[], failure?: string }} Cell */
/** @typedef {Record<string, Record<string, Cell>>} Results by case, then by contender */

const shared = resolve(root, "../shared/bench");
export const folder = join(cache, "bench");

export function installHarness() {
  if (!fs.existsSync(shared)) throw new ScriptError(`The benchmark's harness is not at ${shared}.`);
  announce("Installing the harness, the peers and the packed package");
  copy(shared, folder);
  fs.renameSync(join(folder, "lib/workloads.js"), join(folder, "lib/shared-workloads.js"));
  copy(join(root, "bench/overlay"), folder);
  const pack = ["--ignore-scripts", "--loglevel=warn", "--pack-destination", folder];
  const tarball = capture(["npm", "pack", ...pack])
    .trim()
    .split("\n")
    .at(-1);
  const target = join(folder, "node_modules/millrace");
  fs.rmSync(target, { recursive: true, force: true });
  const install = ["--ignore-scripts", "--prefer-offline", "--no-audit", "--no-save"];
  capture(["npm", "install", ...install, `./${tarball}`], { cwd: folder, env: environment() });
}

/**
 * Prints the harness's own tables, and returns every sample.
 * @param {Record<string, string | string[]>} options the harness's own
 * @returns {Results}
 */
export function runHarness(options) {
  const json = join(folder, "results.json");
  const flags = Object.entries({ ...options, json }).map(([name, value]) => `--${name}=${value}`);
  run(["node", "run.mjs", ...flags], { cwd: folder, env: environment() });
  return JSON.parse(fs.readFileSync(json, "utf8"));
}

/**
 * NaN for a contender that did not run, or did not finish.
 * @param {Cell | undefined} cell
 * @param {string} measure
 */
export function median(cell, measure) {
  if (!cell || cell.failure) return NaN;
  const sorted = cell.samples.map((sample) => sample[measure]).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function environment() {
  const PATH = [dirname(ensureNewerNode()), process.env.PATH].join(delimiter);
  return { PATH, CHROMIUM: ensureBrowser().browser };
}

/**
 * `cpSync` would keep the modes, and the harness may be read-only.
 * @param {string} from
 * @param {string} to
 */
function copy(from, to) {
  fs.mkdirSync(to, { recursive: true });
  for (const entry of fs.readdirSync(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (!entry.isDirectory()) fs.writeFileSync(target, fs.readFileSync(source));
    else if (entry.name !== "node_modules") copy(source, target);
  }
}
