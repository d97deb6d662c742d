// What the benchmarks that drive a page themselves have in common.
import { build } from "esbuild";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(contents: string, resolveDir: string) => Promise<string>} */
export async function bundle(contents, resolveDir) {
  const options = { bundle: true, format: "esm", minify: true, write: false, logLevel: "error" };
  return (await build({ stdin: { contents, resolveDir }, ...options })).outputFiles[0].text;
}

/** @type {<T>(page: Page, action: (value: T) => Promise<void>, value: T) => Promise<number>} */
export async function cpu(page, action, value) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const read = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  };
  const before = await read();
  await page.evaluate(action, value);
  return (await read()) - before;
}

/**
 * In milliseconds of the main thread's CPU time, with layout, so that other programs do not count.
 * @type {(page: Page, action: () => Promise<unknown>) => Promise<number>}
 */
export async function longestTask(page, action) {
  const browser = page.context().browser();
  // The tasks of the `toplevel` category leave out the microtasks that follow them.
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
  await action();
  const trace = JSON.parse(String(await browser.stopTracing())).traceEvents;
  const threadOf = ({ pid, tid }) => `${pid}:${tid}`;
  const main = trace.filter(({ args }) => args?.name === "CrRendererMain").map(threadOf);
  const tasks = trace.filter((it) => it.name === "RunTask" && main.includes(threadOf(it)));
  if (tasks.length === 0) throw new Error("The trace holds no tasks.");
  return tasks.reduce((longest, { tdur = 0 }) => Math.max(longest, tdur), 0) / 1000;
}

/** @param {number[]} numbers */
export function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}
