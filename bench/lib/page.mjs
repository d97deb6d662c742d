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

/** @param {number[]} numbers */
export function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}
