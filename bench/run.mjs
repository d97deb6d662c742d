// `npm run bench -- [SUITE…] [--no-peers] [--runs N] [--only PATTERN]`. See docs/performance.md.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { announce, main, run, ScriptError } from "../scripts/lib/commands.mjs";
import { ensurePackages } from "../scripts/lib/packages.mjs";
import { root } from "../scripts/lib/paths.mjs";

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      "no-peers": { type: "boolean" },
      only: { type: "string", default: "." },
      runs: { type: "string", default: "7" },
    },
  });
  ensurePackages();
  const { drawChart } = await import("./lib/chart.mjs");
  const { PEERS } = await import("./lib/compare.mjs");
  const { endurance } = await import("./lib/endurance.mjs");
  const { measureEveryday } = await import("./everyday/measure.mjs");
  const { installHarness } = await import("./lib/harness.mjs");
  const { printTable } = await import("./lib/report.mjs");
  const { measureServer } = await import("./lib/server.mjs");
  const { PROVIDERS, timings } = await import("./lib/timings.mjs");
  const suites = [
    "everyday",
    "wide",
    ...Object.keys(timings),
    ...Object.keys(endurance),
    "storage",
    "server",
    "stalls",
    "files",
    "markdown",
    "object",
  ];
  const unknown = positionals.find((name) => !suites.includes(name));
  if (unknown) throw new ScriptError(`No suite "${unknown}". There are: ${suites.join(", ")}`);

  run([process.execPath, "scripts/build.mjs", "--no-types"]);
  installHarness();
  const session = { runs: values.runs, peers: values["no-peers"] ? [] : PEERS, results: {} };
  const [rows, checks] = [[], []];
  const only = new RegExp(values.only);
  for (const name of positionals.length > 0 ? positionals : suites) {
    announce(`Suite: ${name}`);
    if (name in timings) rows.push(...(await timings[name](session)));
    else if (name in endurance) checks.push(...(await endurance[name]()));
    else if (name === "everyday") await measureEveryday(only, Number(values.runs));
    else if (name === "server") checks.push(...(await measureServer()));
    // These three import the package, which has only now been built and installed.
    else if (name === "wide")
      await (await import("./wide/measure.mjs")).measureWide(only, session.peers.length > 0);
    else if (name === "stalls")
      checks.push(...(await (await import("./lib/stalls.mjs")).measureStalls(only)));
    else if (name === "files")
      checks.push(...(await (await import("./lib/files.mjs")).measureFiles(only)));
    else if (name === "markdown")
      run([
        process.execPath,
        "bench/markdown/run.mjs",
        "--runs",
        values.runs,
        ...(values["no-peers"] ? [] : ["--peers"]),
      ]);
    else if (name === "object") run([process.execPath, "bench/object/run.mjs"]);
    else run([process.execPath, "bench/storage.mjs"]);
    if (name === "stream" && session.peers.length > 0) {
      writeFileSync(join(root, "docs/benchmark.svg"), drawChart(session.results));
    }
  }

  printTable(
    "Ratios",
    ["Case", "Against", "At most", ...PROVIDERS, "Holds"],
    rows.map(({ name, against, target, figures }) => [
      name,
      against,
      `${target}×`,
      ...figures.map((figure) => `${figure.toFixed(2)}×`),
      figures.every((figure) => figure <= target) ? "yes" : "NO",
    ]),
  );
  printTable(
    "Limits",
    ["Case", "At most", "Measured", "Holds"],
    checks.map(({ name, unit, target, figure }) => [
      name,
      `${target} ${unit}`,
      `${figure.toFixed(1)} ${unit}`,
      figure <= target ? "yes" : "NO",
    ]),
  );
});
