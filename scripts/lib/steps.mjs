// Runs scripts in the background, and keeps their output apart.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { ScriptError, STEP_MARK } from "./commands.mjs";
import { root } from "./paths.mjs";

/**
 * Runs a script, and shows only the steps that it announces. If it fails, the error holds all that
 * it printed.
 * @param {string[]} args Node's
 */
export async function runQuietly(args) {
  const child = spawn(process.execPath, args, { cwd: root, stdio: ["ignore", "pipe", "pipe"] });
  /** @type {string[]} */
  const lines = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (line) => {
      if (line.startsWith(STEP_MARK)) console.error(line);
      lines.push(line);
    });
  }
  const [status] = await once(child, "close");
  if (status !== 0) throw new ScriptError(lines.join("\n").trim());
}

/**
 * Runs a script with its output in a file, and tells whether it succeeded.
 * @param {string[]} args Node's
 * @param {string} log
 */
export async function runLogged(args, log) {
  mkdirSync(dirname(log), { recursive: true });
  const file = openSync(log, "w");
  const child = spawn(process.execPath, args, { cwd: root, stdio: ["ignore", file, file] });
  closeSync(file);
  const [status] = await once(child, "exit");
  return status === 0;
}

/** @typedef {{ needs?: string[], after?: string[] }} Order */

/**
 * Starts each step as soon as those that it `needs` and comes `after` have ended. A step is not
 * started if one that it needs has failed.
 * @param {Record<string, Order>} steps
 * @param {(name: string) => Promise<boolean>} start resolves to whether the step succeeded
 * @returns {Promise<Record<string, boolean | undefined>>} undefined for a step that did not start
 */
export async function runSideBySide(steps, start) {
  /** @type {Record<string, Promise<boolean | undefined>>} */
  const outcomes = {};
  const outcomeOf = (/** @type {string} */ name) => (outcomes[name] ??= follow(name));
  /** @param {string} name */
  async function follow(name) {
    const { needs = [], after = [] } = steps[name];
    const needed = await Promise.all(needs.map(outcomeOf));
    await Promise.all(after.map(outcomeOf));
    return needed.every(Boolean) ? start(name) : undefined;
  }
  const entries = Object.keys(steps).map(async (name) => [name, await outcomeOf(name)]);
  return Object.fromEntries(await Promise.all(entries));
}
