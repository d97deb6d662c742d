// Runs a command with the Rust and wasm tools on PATH. `--newer-node` puts that Node there too.
import { delimiter, dirname } from "node:path";
import { main, run, ScriptError } from "./lib/commands.mjs";
import { ensurePackages } from "./lib/packages.mjs";

await main(async () => {
  const wantsNewerNode = process.argv[2] === "--newer-node";
  const [program, ...args] = process.argv.slice(wantsNewerNode ? 3 : 2);
  if (!program) throw new ScriptError("Usage: node scripts/with-tools.mjs [--newer-node] COMMAND…");

  ensurePackages();
  const { ensureNewerNode, ensureToolchain } = await import("./lib/toolchain.mjs");
  ensureToolchain();
  if (wantsNewerNode) process.env.PATH = dirname(ensureNewerNode()) + delimiter + process.env.PATH;
  run([program, ...args], { cwd: process.cwd() });
});
