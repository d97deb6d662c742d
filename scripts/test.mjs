// `npm test` runs the everyday suites side by side; `npm test -- SUITE [ARGUMENTS…]` runs one.
// `npm run test:all` adds the portability suites.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { announce, main, ScriptError } from "./lib/commands.mjs";
import { providerCorpus } from "./lib/corpus.mjs";
import { ensurePackages } from "./lib/packages.mjs";
import { root } from "./lib/paths.mjs";
import { runLogged, runSideBySide } from "./lib/steps.mjs";

/** @typedef {import("./lib/suites.mjs").Suite} Suite */

/** Before a suite's name: the run that started this process has built the package, and sums up. */
const AS_STEP = "--as-step";
const logs = join(root, "target/test-logs");

await main(async () => {
  ensurePackages();
  const { everydaySuites, portabilitySuites, slowSuites } = await import("./lib/suites.mjs");
  const all = { ...everydaySuites, ...portabilitySuites };
  const suites = { ...all, ...slowSuites };
  const [chosen, ...args] = process.argv.slice(2);
  if (chosen === AS_STEP) return suites[args[0]].run([]);
  if (!chosen || chosen === "all") return runTogether(chosen ? all : everydaySuites);
  if (!Object.hasOwn(suites, chosen)) {
    throw new ScriptError(`No suite "${chosen}". There are: ${Object.keys(suites).join(", ")}`);
  }
  const start = Date.now();
  if (suites[chosen].needs?.includes("build")) suites.build.run([]);
  suites[chosen].run(args);
  printSummary([`pass  ${chosen} (${secondsSince(start)} s)`], [chosen]);
});

/**
 * Prints each suite's output whole when it ends. A failing suite fails the run, but lets the others
 * report too.
 * @param {Record<string, Suite>} suites
 */
async function runTogether(suites) {
  const began = Date.now();
  // A whole run builds each crate once, so cargo's notes for the next build would only cost time.
  process.env.CARGO_INCREMENTAL ??= "0";
  /** @type {Record<string, string>} */
  const lines = {};
  const outcomes = await runSideBySide(suites, async (name) => {
    const start = Date.now();
    const log = join(logs, `${name}.log`);
    announce(`Started ${name}, with its output in ${relative(root, log)}`);
    const passed = await runLogged(["scripts/test.mjs", AS_STEP, name], log);
    lines[name] = `${passed ? "pass" : "FAIL"}  ${name} (${secondsSince(start)} s)`;
    console.log(`\n${"─".repeat(20)} ${lines[name]}\n${readFileSync(log, "utf8").trim()}`);
    return passed;
  });
  const names = Object.keys(suites);
  const notRun = (/** @type {string} */ name) =>
    `FAIL  ${name} (not run: it needs ${suites[name].needs})`;
  printSummary(
    names.map((name) => lines[name] ?? notRun(name)),
    names,
  );
  console.log(`${secondsSince(began)} s in all`);
  if (!Object.values(outcomes).every(Boolean)) process.exitCode = 1;
}

/** @type {(lines: string[], names: string[]) => void} */
function printSummary(lines, names) {
  console.log(`\n${lines.join("\n")}`);
  if (!providerCorpus && names.some((name) => name === "rust" || name === "ts")) {
    console.log(
      "skip  the public provider recordings, which are not here (tests/corpus/README.md)",
    );
  }
}

/** @param {number} start */
function secondsSince(start) {
  return Math.round((Date.now() - start) / 1000);
}
