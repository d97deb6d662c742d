// `npm test` runs the everyday suites; `npm test -- SUITE [ARGUMENTS…]` runs one.
// `npm run test:all` adds the portability suites.
import { announce, main, ScriptError } from "./lib/commands.mjs";
import { providerCorpus } from "./lib/corpus.mjs";
import { ensurePackages } from "./lib/packages.mjs";

await main(async () => {
  ensurePackages();
  const { everydaySuites, portabilitySuites, slowSuites } = await import("./lib/suites.mjs");
  const all = { ...everydaySuites, ...portabilitySuites };
  const suites = { ...all, ...slowSuites };
  const [chosen, ...args] = process.argv.slice(2);
  const group = chosen === "all" ? all : everydaySuites;
  const names = chosen && chosen !== "all" ? [chosen] : Object.keys(group);
  if (!names.every((name) => Object.hasOwn(suites, name))) {
    throw new ScriptError(`No suite "${chosen}". There are: ${Object.keys(suites).join(", ")}`);
  }

  const summary = [];
  for (const name of names) {
    announce(`Suite: ${name}`);
    const start = Date.now();
    const outcome = attempt(() => suites[name](args));
    summary.push(`${outcome}  ${name} (${Math.round((Date.now() - start) / 1000)} s)`);
  }
  if (!providerCorpus && names.some((name) => name === "rust" || name === "ts")) {
    summary.push(
      "skip  the public provider recordings, which are not here (tests/corpus/README.md)",
    );
  }
  console.log(`\n${summary.join("\n")}`);
});

/**
 * A failing suite fails the run, but lets the later ones report too.
 * @param {() => void} suite
 */
function attempt(suite) {
  try {
    suite();
    return "pass";
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(error.message);
    process.exitCode = 1;
    return "FAIL";
  }
}
