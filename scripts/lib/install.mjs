import { delimiter, join } from "node:path";
import { announce, run, ScriptError, which } from "./commands.mjs";
import { cache } from "./paths.mjs";

/** @typedef {import("./commands.mjs").Command} Command */
/** @typedef {{ command: Command } & import("./commands.mjs").Options} Installer */

/**
 * @typedef {object} Tool
 * @property {string} name also its folder in the cache, so it includes the version
 * @property {() => boolean} isUsable whether PATH has a copy that will do
 * @property {(prefix: string) => Installer[]} installers the ways to get it, best first
 */

/**
 * Puts a tool on this process's PATH: the machine's own copy, a cached one or a new one.
 * @param {Tool} tool
 */
export function ensureTool({ name, isUsable, installers }) {
  const prefix = join(cache, name);
  const isFound = () => isUsable() || tryPath(join(prefix, "bin"), isUsable);
  if (isFound()) return;

  const ways = installers(prefix);
  for (const { command, ...options } of ways.filter((way) => which(way.command[0]))) {
    announce(`Installing ${name}`);
    console.error(command.join(" "));
    try {
      run(command, options);
    } catch (error) {
      console.error(/** @type {Error} */ (error).message);
    }
    if (isFound()) return;
  }
  const advice = ways.map(({ command }) => `  ${command.join(" ")}`).join("\n");
  throw new ScriptError(`Could not install ${name}. Any one of these would:\n${advice}`);
}

/**
 * @param {string} prefix
 * @param {string[]} packages
 * @returns {Installer}
 */
export function fromCondaForge(prefix, ...packages) {
  const channel = ["--override-channels", "-c", "conda-forge"];
  return { command: ["micromamba", "create", "-y", "-q", "-p", prefix, ...channel, ...packages] };
}

/**
 * @param {string} prefix
 * @param {string[]} crate the arguments that choose it
 * @returns {Installer}
 */
export function fromCrate(prefix, ...crate) {
  return {
    // An unoptimised build takes a fifth of the time, and runs fast enough.
    command: ["cargo", "install", ...crate, "--debug", "--force", "--root", prefix],
    env: { CARGO_PROFILE_DEV_DEBUG: "false", CARGO_INCREMENTAL: "0" },
  };
}

/**
 * Keeps `folder` first on PATH only if that makes `isUsable` true.
 * @param {string} folder
 * @param {() => boolean} isUsable
 */
function tryPath(folder, isUsable) {
  const before = process.env.PATH;
  process.env.PATH = [folder, before].join(delimiter);
  if (isUsable()) return true;
  process.env.PATH = before;
  return false;
}
