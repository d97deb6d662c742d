import { spawnSync } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { root } from "./paths.mjs";

/** @typedef {[program: string, ...args: string[]]} Command */
/** @typedef {{ env?: NodeJS.ProcessEnv, cwd?: string, timeout?: number }} Options */

/** A failure whose message says all that the reader needs, so it is shown without a stack. */
export class ScriptError extends Error {}

/**
 * Runs a command with its output shown, and throws if it fails.
 * @param {Command} command
 * @param {Options} [options]
 */
export function run(command, options) {
  execute(command, "inherit", options);
}

/**
 * Like `run`, but returns the standard output.
 * @param {Command} command
 * @param {Options} [options]
 */
export function capture(command, options) {
  return execute(command, ["ignore", "pipe", "inherit"], options);
}

/**
 * A command's standard output, or "" if it is missing or fails.
 * @param {Command} command
 */
export function probe([program, ...args]) {
  const { status, stdout } = spawnSync(program, args, { cwd: root, encoding: "utf8" });
  return status === 0 ? stdout.trim() : "";
}

/**
 * The full path of a program on PATH.
 * @param {string} program
 */
export function which(program) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find(isExecutable);
}

export const STEP_MARK = "▸ ";

/** @param {string} message */
export function announce(message) {
  // Not stdout: `npm pack --json` and captured commands own that.
  console.error(`\n${STEP_MARK}${message}`);
}

/**
 * Runs a script's body and turns a `ScriptError` into a message and a failing exit code.
 * @param {() => unknown} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(`\n${error.message}`);
    process.exitCode = 1;
  }
}

/**
 * @param {Command} command
 * @param {import("node:child_process").StdioOptions} stdio
 * @param {Options} [options]
 */
function execute([program, ...args], stdio, { env, cwd = root, timeout } = {}) {
  const PATH = [join(root, "node_modules/.bin"), process.env.PATH].join(delimiter);
  const { status, signal, error, stdout } = spawnSync(program, args, {
    cwd,
    env: { ...process.env, PATH, ...env },
    stdio,
    timeout,
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (status === 0) return stdout;
  const reason = error?.message ?? signal ?? `exit code ${status}`;
  throw new ScriptError(`\`${[program, ...args].join(" ")}\` failed: ${reason}`);
}

/** @param {string} path */
function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
