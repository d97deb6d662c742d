// Each feature through each interface, on a small input and on ten times that. See docs/performance.md.
import { inApp } from "../lib/app-page.mjs";
import { cpu, median } from "../lib/page.mjs";
import { formatNumber, printTable } from "../lib/report.mjs";
import { rows as backendRows } from "./backends.mjs";
import { rows as loopRows } from "./loop.mjs";
import { historyWithFiles, modelFetch, rows as warmRows } from "./warm.mjs";

/**
 * A side sets one sample up, and gives the work to time. That throws if its result is wrong.
 * @typedef {(scale: number) => (() => Promise<void>) | Promise<() => Promise<void>>} Side
 * @typedef {{ name: string, input: string, ours: Side, peer?: Side }} Row
 */

const SCALES = [1, 10];
const MAX_GROWTH = 12;
/** The median leaves out the first large sample, which also records what the others replay. */
const RUNS = 3;
/** The AI SDK takes most of the suite's time. */
const PEER_RUNS = 1;
const WARM_LENGTHS = [400, 4000];
/** These load the code and read the history. */
const COLD_TURNS = 3;
const WARM_TURNS = 11;

/**
 * Prints the rows whose names match.
 * @param {RegExp} only
 * @param {boolean} withPeers
 */
export async function measureWide(only, withPeers) {
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const lines = [];

  /** @type {(row: Row, sample: (side: "ours" | "peer", scale: number) => Promise<number>) => Promise<void>} */
  async function measure({ name, input, peer }, sample) {
    const [small, large] = await timesOf((scale) => sample("ours", scale), RUNS);
    const theirs = peer && withPeers && (await timesOf((one) => sample("peer", one), PEER_RUNS));
    const growth = large / small;
    lines.push([
      name,
      input,
      formatNumber(small),
      formatNumber(large),
      `${growth.toFixed(1)}×`,
      growth <= MAX_GROWTH ? "yes" : "NO",
      theirs ? `${(small / theirs[0]).toFixed(2)}×` : "",
      theirs ? `${(large / theirs[1]).toFixed(2)}×` : "",
    ]);
  }

  const isChosen = ({ name }) => only.test(name);
  for (const row of [...loopRows, ...backendRows].filter(isChosen))
    await measure(row, async (side, scale) => processTime(await row[side](scale)));

  const refuse = (_, response) => response.writeHead(404).end();
  await inApp("wide.js", refuse, async (page) => {
    for (const row of (await page.evaluate(() => globalThis.app.list())).filter(isChosen)) {
      await page.reload();
      await page.evaluate(`import("/wide.js").then((app) => { globalThis.app = app; })`);
      await measure(row, async (side, scale) => {
        await page.evaluate((values) => globalThis.app.prepare(...values), [row.name, side, scale]);
        return cpu(page, () => globalThis.app.run());
      });
    }
  });

  const head = ["Case", "Small input", "Small", "Tenfold", "Growth", `At most ${MAX_GROWTH}×`];
  printTable("Wide, ms of CPU time", [...head, "Small, to the AI SDK", "Tenfold, to it"], lines);
  await measureWarmTurns(warmRows.filter(isChosen), withPeers);
}

async function measureWarmTurns(rows, withPeers) {
  const lines = [];
  for (const { name, ours, floor, peer } of rows) {
    for (const length of WARM_LENGTHS) {
      const bodies = {};
      const time = async (side, turns) =>
        warmTime(await side(historyWithFiles(length), modelFetch(bodies)), turns);
      const own = await time(ours, WARM_TURNS);
      const least = await time(floor(bodies.last), WARM_TURNS);
      const theirs = withPeers ? formatNumber(await time(peer, PEER_RUNS)) : "";
      lines.push([name, length, formatNumber(own), formatNumber(least), theirs]);
    }
  }
  const head = ["Case", "Messages", "Millrace", "Floor", "AI SDK"];
  printTable("Warm turns, ms of CPU time", head, lines);
}

/** The median of the turns that follow the cold ones. */
async function warmTime(nextTurn, turns) {
  const times = [];
  while (times.length < COLD_TURNS + turns) times.push(await processTime(await nextTurn()));
  return median(times.slice(COLD_TURNS));
}

/**
 * The median at each scale, after a small sample that loads the code and warms it.
 * @param {(scale: number) => Promise<number>} sample
 * @param {number} runs
 */
async function timesOf(sample, runs) {
  const samples = SCALES.map(() => []);
  await sample(SCALES[0]);
  for (let run = 0; run < runs; run++) {
    for (const [index, scale] of SCALES.entries()) samples[index].push(await sample(scale));
  }
  return samples.map(median);
}

/** In milliseconds, of every thread. @param {() => Promise<void>} work */
async function processTime(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}
