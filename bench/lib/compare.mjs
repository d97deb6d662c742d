// Runs scenarios for a set of contenders in headless Chromium. See ../README.md.
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { chromium } from "playwright-core";
import { ensureBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { ScriptError } from "../../scripts/lib/commands.mjs";
import { folder } from "./harness.mjs";
import { FLOOR, scenarios, TRIAL } from "./scenarios.mjs";
import { serveSite } from "./site.mjs";
import { openTab, OverCap } from "./tab.mjs";
import { LARGE_WORKLOADS, MODELS, WORKLOADS } from "./workloads.js";

/** @typedef {import("./report.mjs").Cell} Cell */
/** @typedef {(name: string) => Promise<Record<string, number>>} Sampler */

/**
 * @typedef {object} Comparison what a scenario is given
 * @property {string[]} contenders
 * @property {string[]} workloads
 * @property {string[]} providers
 * @property {string[]} deliveries
 * @property {number} runs
 * @property {number} slowRuns
 * @property {(subfolder: string) => string[]} entriesIn the chosen contenders' modules there
 * @property {(module: string) => Promise<import("./tab.mjs").Tab>} open
 * @property {(label: string, names: string[], runs: number, sample: Sampler) => Promise<Record<string, Cell>>} interleave
 */

export const PEERS = ["pi", "vendor", "tanstack", "ai-sdk"];
/** A cell slower than this gets `slow-runs` runs. */
const SLOW_MS = 500;

export const DEFAULTS = {
  suites: Object.keys(scenarios).join(),
  contenders: ["floor-bytes", FLOOR, "millrace", ...PEERS].join(),
  workloads: Object.keys(WORKLOADS).join(),
  providers: Object.keys(MODELS).join(),
  deliveries: "event,16KB",
  runs: "5",
  "slow-runs": "3",
  cap: "30",
};

/**
 * Prints each scenario's tables, and returns every sample. A wrong result sets the exit code.
 * @param {Partial<Record<keyof DEFAULTS, string | string[]>> & { profile?: boolean }} given
 * @returns {Promise<import("./report.mjs").Results>}
 */
export async function compare(given) {
  const options = { ...DEFAULTS, profile: false, ...given };
  /** @type {(name: keyof DEFAULTS, known?: string[]) => string[]} */
  function choose(name, known = DEFAULTS[name].split(",")) {
    const chosen = String(options[name]).split(",");
    const unknown = chosen.find((item) => !known.includes(item));
    if (unknown === undefined) return chosen;
    throw new ScriptError(`--${name}: "${unknown}" is not one of ${known.join(", ")}`);
  }
  const [runs, slowRuns, cap] = ["runs", "slow-runs", "cap"].map((name) => {
    if (Number(options[name]) > 0) return Number(options[name]);
    throw new ScriptError(`--${name}: "${options[name]}" is not a positive number`);
  });
  const suites = choose("suites");
  const contenders = choose("contenders", namesIn("contenders"));
  const workloads = choose("workloads", Object.keys({ ...WORKLOADS, ...LARGE_WORKLOADS }));
  const [providers, deliveries] = [choose("providers"), choose("deliveries")];
  const entriesIn = (/** @type {string} */ subfolder) =>
    contenders
      .filter((name) => namesIn(subfolder).includes(name))
      .map((name) => `${subfolder}/${name}`);

  const { profile } = options;
  const rendered = suites.includes("react") ? entriesIn("react") : [];
  const browser = await chromium.launch({
    executablePath: ensureBrowser().browser,
    args: [...quietFlags, "--disable-gpu"],
  });
  const results = {};
  let site;
  try {
    site = await serveSite([TRIAL, ...entriesIn("contenders"), ...rendered], !profile);
    console.log(
      `Chromium ${browser.version()}; medians of ${runs} runs (${slowRuns} when slow); cap ${cap} s`,
    );
    /** @type {Comparison} */
    const comparison = {
      contenders,
      workloads,
      providers,
      deliveries,
      runs,
      slowRuns,
      entriesIn,
      open: (module) => openTab(browser, { url: site.url, module, capMs: cap * 1000, profile }),
      interleave: async (label, names, rounds, sample) =>
        (results[label] = await interleave({ label, names, rounds, slowRuns }, sample)),
    };
    for (const suite of suites) await scenarios[suite](comparison);
  } finally {
    await browser.close();
    site?.close();
  }
  return results;
}

/**
 * Samples every name, round after round, starting one name later each round.
 * @param {{ label: string, names: string[], rounds: number, slowRuns: number }} options
 * @param {Sampler} sample
 */
async function interleave({ label, names, rounds, slowRuns }, sample) {
  console.error(`... ${label}`);
  /** @type {Record<string, Cell>} */
  const cells = Object.fromEntries(names.map((name) => [name, { samples: [] }]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(turn + round) % names.length];
      const cell = cells[name];
      if (cell.failure || (cell.samples[0]?.cpu > SLOW_MS && round >= slowRuns)) continue;
      try {
        cell.samples.push(await sample(name));
      } catch (error) {
        cell.failure = error instanceof OverCap ? "over cap" : "FAILED";
        if (error instanceof OverCap) continue;
        console.error(`${name}, ${label}: ${error.message}`);
        process.exitCode = 1;
      }
    }
  }
  return cells;
}

/** @param {string} subfolder */
function namesIn(subfolder) {
  return readdirSync(join(folder, subfolder)).map((file) => basename(file, ".js"));
}
