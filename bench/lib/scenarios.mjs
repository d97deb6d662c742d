// What the contenders are compared on. Each scenario prints its own tables.
import { brotliCompressSync, gzipSync } from "node:zlib";
import { formatCount, formatNumber, formatTime, median, printTable } from "./report.mjs";
import { bundleEntry } from "./site.mjs";
import { LARGE_WORKLOADS, WORKLOADS } from "./workloads.js";

/** @typedef {import("./compare.mjs").Comparison} Comparison */
/** @typedef {import("./report.mjs").Cell} Cell */
/** @typedef {import("./tab.mjs").Tab} Tab */

export const FLOOR = "floor-parse";
/** The module that runs a contender in the page. */
export const TRIAL = "lib/trial";

/** @type {Record<string, (comparison: Comparison) => Promise<void>>} */
export const scenarios = {
  async size({ entriesIn }) {
    const packers = [
      (bytes) => bytes,
      (bytes) => gzipSync(bytes, { level: 9 }),
      brotliCompressSync,
    ];
    const rows = [];
    for (const entry of ["contenders", "client-only"].flatMap(entriesIn)) {
      const files = await bundleEntry(entry, { external: ["react", "react-dom"] });
      const sizes = packers.map((pack) =>
        files.reduce((sum, { contents }) => sum + pack(contents).length, 0),
      );
      rows.push([entry, ...sizes.map((size) => formatNumber(size / 1000))]);
    }
    printTable("Bundle size, KB, without React", ["bundle", "minified", "gzip", "brotli"], rows);
  },

  async cold({ contenders, providers, runs, interleave, open }) {
    const rows = [];
    for (const provider of providers) {
      const cells = await interleave(`cold ${provider}`, contenders, runs, (name) =>
        inTab(open(TRIAL), async (tab) => {
          const start = () => tab.call("cold", `/contenders/${name}.js`, provider);
          return { wall: await tab.profiled(`${name} cold ${provider}`, start) };
        }),
      );
      rows.push([provider, ...contenders.map((name) => formatTime(cells[name], "wall"))]);
    }
    printTable("Cold start, import to first delta, wall ms", ["provider", ...contenders], rows);
  },

  async stream(comparison) {
    const { contenders, providers, workloads, deliveries } = comparison;
    for (const provider of providers) {
      const tabs = new Map();
      const [times, counts] = [[], []];
      for (const workload of workloads) {
        for (const delivery of deliveries) {
          const cells = await streamCase(comparison, tabs, { provider, workload, delivery });
          const label = `${workload}, ${delivery}`;
          times.push([label, ...contenders.map((name) => formatAgainstFloor(cells, name))]);
          if (delivery !== deliveries[0]) continue;
          counts.push([label, ...contenders.map((name) => formatNotifications(cells[name]))]);
        }
      }
      for (const tab of tabs.values()) await tab.close();
      const head = ["workload", ...contenders];
      printTable(`${provider}: main-thread CPU ms (times ${FLOOR})`, head, times);
      printTable(`${provider}: notifications / times the parsed tool input grew`, head, counts);
    }
  },

  async react({ providers, slowRuns, entriesIn, interleave, open }) {
    const variants = new Map();
    for (const entry of entriesIn("react")) {
      for (const variant of await inTab(open(entry), (tab) => tab.evaluate("bench.variants"))) {
        variants.set(`${entry.replace("react/", "")}, ${variant}`, { entry, variant });
      }
    }
    for (const provider of providers) {
      const cells = await interleave(
        `react ${provider}`,
        [...variants.keys()],
        slowRuns,
        (label) => {
          const { entry, variant } = variants.get(label);
          return inTab(open(entry), async (tab) => {
            await tab.call("prepare", variant, provider);
            return tab.measure(label);
          });
        },
      );
      printTable(
        `React, ${provider}: 3 s at 1,000 deltas/s over 200 messages, main-thread CPU ms`,
        ["contender", "tasks", "script", "layout", "wall ms", "commits"],
        Object.entries(cells).map(([label, cell]) => [
          label,
          ...["task", "script", "layout", "wall"].map((measure) => formatTime(cell, measure)),
          formatCount(cell, "commits"),
        ]),
      );
    }
  },
};

/**
 * A contender keeps its tab from case to case, and warms up on a small reply before each.
 * @param {Comparison} comparison
 * @param {Map<string, Tab>} tabs by contender
 * @param {Record<"provider" | "workload" | "delivery", string>} options
 */
function streamCase({ contenders, runs, interleave, open }, tabs, options) {
  const { provider, workload, delivery } = options;
  const label = `${provider} ${workload} ${delivery}`;
  const spec = WORKLOADS[workload] ?? LARGE_WORKLOADS[workload];
  const warm = new Set();
  return interleave(label, contenders, runs, async (name) => {
    if (!tabs.has(name)) tabs.set(name, await open(TRIAL));
    const tab = tabs.get(name);
    const prepare = (/** @type {number} */ size) =>
      tab.call("prepare", `/contenders/${name}.js`, { ...spec, size }, provider, delivery);
    try {
      if (!warm.has(name)) {
        warm.add(name);
        await prepare(2000);
        await tab.call("run");
      }
      await prepare(spec.size);
      return await tab.measure(`${name} ${label}`);
    } catch (error) {
      tabs.delete(name);
      // The only way to stop a run that is over the cap.
      await tab.close();
      throw error;
    }
  });
}

/** @type {<T>(opening: Promise<Tab>, use: (tab: Tab) => Promise<T>) => Promise<T>} */
async function inTab(opening, use) {
  const tab = await opening;
  return use(tab).finally(tab.close);
}

/** @type {(cells: Record<string, Cell>, name: string) => string} */
function formatAgainstFloor(cells, name) {
  const ratio = median(cells[name], "cpu") / median(cells[FLOOR], "cpu");
  const time = formatTime(cells[name], "cpu");
  return name.startsWith("floor") || Number.isNaN(ratio) ? time : `${time} (${ratio.toFixed(2)}×)`;
}

/** @param {Cell} cell */
function formatNotifications(cell) {
  const grew = median(cell, "parsedViews") > 0 ? ` / ${formatCount(cell, "parsedViews")}` : "";
  return formatCount(cell, "notifications") + grew;
}
