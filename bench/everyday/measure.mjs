// What a reader meets in a React app, with Millrace and with the AI SDK. See docs/performance.md.
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { ensureBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { formatNumber, median, printTable } from "../lib/report.mjs";
import { serveApp } from "./site.mjs";
import { historyOf, LAST_WORDS, replyTokens } from "./texts.mjs";

/** @typedef {(page: import("playwright-core").Page, url: string) => Promise<Record<string, number>>} Sampler */

/** 1.6 Mbit/s down and 750 kbit/s up, in bytes a second. */
const SLOW_NETWORK = {
  offline: false,
  latency: 150,
  downloadThroughput: 200_000,
  uploadThroughput: 93_750,
};
const CPU_SLOWDOWN = 4;
/** The time that a person takes to read the page and type. */
const READING_MS = 1_500;

/** Each case runs the two apps of its `kind`. `targets` has the highest ratio for each measure. */
const CASES = [
  { name: "visit, loop", kind: "loop", sample: visit, targets: { "first words": 0.7 } },
  { name: "visit, client", kind: "client", sample: visit, targets: { "first words": 1 } },
  {
    name: "history, loop",
    kind: "loop",
    sample: history,
    targets: { "first turn": 0.8, "third turn": 0.5 },
  },
  {
    name: "history, client",
    kind: "client",
    sample: history,
    targets: { "first turn": 1.3, "third turn": 1.3 },
  },
  {
    name: "reply, Markdown",
    kind: "markdown",
    sample: reply,
    tokens: replyTokens(),
    targets: { "main thread": 0.4 },
  },
];

/**
 * Prints a row for each measure of the cases whose names match.
 * @param {RegExp} only
 * @param {number} runs
 */
export async function measureEveryday(only, runs) {
  const browser = await chromium.launch({
    executablePath: ensureBrowser().browser,
    args: [...quietFlags, "--disable-gpu"],
  });
  const rows = [];
  try {
    for (const one of CASES.filter(({ name }) => only.test(name))) {
      const cells = await sampleBoth(browser, one, runs);
      for (const [measure, target] of Object.entries(one.targets)) {
        const [ours, theirs] = cells.map((cell) => median(cell, measure));
        const ratio = ours / theirs;
        const verdict = [`${ratio.toFixed(2)}×`, `${target}×`, ratio <= target ? "yes" : "NO"];
        rows.push([
          `${one.name}: ${measure}`,
          formatNumber(ours),
          formatNumber(theirs),
          ...verdict,
        ]);
      }
    }
  } finally {
    await browser.close();
  }
  const head = ["Case", "Millrace", "AI SDK", "Ratio", "At most", "Holds"];
  printTable(`Everyday work, ms, medians of ${runs}`, head, rows);
}

/**
 * The two apps take turns, so that a change in the machine's load falls on both.
 * @param {import("playwright-core").Browser} browser
 * @param {(typeof CASES)[number]} one
 * @param {number} runs
 */
async function sampleBoth(browser, { kind, sample, tokens = [LAST_WORDS] }, runs) {
  const apps = [`millrace-${kind}`, `ai-sdk-${kind}`];
  const sites = await Promise.all(apps.map((app) => serveApp(app, tokens)));
  const cells = sites.map(() => ({ samples: [] }));
  try {
    for (let run = 0; run < runs; run++) {
      for (const [index, { url }] of sites.entries()) {
        const page = await browser.newPage();
        cells[index].samples.push(await sample(page, url));
        await page.close();
      }
    }
  } finally {
    for (const site of sites) site.close();
  }
  return cells;
}

/**
 * From navigation to the first words, on a slow phone with an empty cache.
 * @type {Sampler}
 */
async function visit(page, url) {
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("Network.enable");
  await cdp.send("Network.emulateNetworkConditions", SLOW_NETWORK);
  await cdp.send("Emulation.setCPUThrottlingRate", { rate: CPU_SLOWDOWN });
  await page.goto(`${url}?ask`);
  const shown = await page.waitForFunction("globalThis.probe?.firstWordsAt", null, {
    polling: 250,
  });
  return { "first words": await shown.jsonValue() };
}

/**
 * From Send to the call of `fetch`, under 400 messages.
 * @type {Sampler}
 */
async function history(page, url) {
  await page.addInitScript((history) => (globalThis.probe = { history }), historyOf(400));
  await page.goto(url);
  await sleep(READING_MS);
  const times = [];
  for (let turn = 0; turn < 3; turn++) times.push(await page.evaluate(timeToRequest));
  const body = await page.evaluate(() => new Response(globalThis.probe.body).text());
  const isWhole = ["search_1", "Mill 201.9", "search_399"].every((text) => body.includes(text));
  if (!isWhole) throw new Error("The request lacks part of the history.");
  return { "first turn": times[0], "third turn": times[2] };
}

/** Runs in the page. */
async function timeToRequest() {
  const start = performance.now();
  await globalThis.probe.send();
  return globalThis.probe.requestedAt - start;
}

/**
 * The main thread's CPU time, with layout and paint, while eight seconds of Markdown arrive.
 * @type {Sampler}
 */
async function reply(page, url) {
  await page.goto(url);
  await sleep(READING_MS);
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("Performance.enable", { timeDomain: "threadTicks" });
  async function taskMs() {
    const { metrics } = await cdp.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  }
  const before = await taskMs();
  await page.evaluate(() => globalThis.probe.send());
  const isShown = (words) => document.body.textContent.includes(words);
  await page.waitForFunction(isShown, LAST_WORDS, { polling: 100 });
  return { "main thread": (await taskMs()) - before };
}
