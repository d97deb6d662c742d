// Drives one module in a tab, and reads the main thread's CPU time around its `run`.
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {Awaited<ReturnType<typeof openTab>>} Tab */

export class OverCap extends Error {}

/**
 * Each tab has a context, and so a renderer process and a cache, of its own.
 * @param {import("playwright-core").Browser} browser
 * @param {{ url: string, module: string, capMs: number, profile: boolean }} options
 */
export async function openTab(browser, { url, module, capMs, profile }) {
  const context = await browser.newContext();
  const page = await context.newPage();
  await page.goto(url);
  const cdp = await context.newCDPSession(page);
  await cdp.send("Performance.enable", { timeDomain: "threadTicks" });

  async function readMetrics() {
    const { metrics } = await cdp.send("Performance.getMetrics");
    return Object.fromEntries(metrics.map(({ name, value }) => [name, value * 1000]));
  }

  /**
   * The cap is on CPU time, so that other load cannot push a run over it. A run that hangs ends at
   * five times the cap.
   * @param {string} expression
   */
  async function evaluate(expression, cpuAtStart = Infinity) {
    const start = performance.now();
    const options = { expression, awaitPromise: true, returnByValue: true };
    const reply = cdp.send("Runtime.evaluate", options);
    for (let wait = capMs; !(await within(wait, reply)); wait = 1000) {
      if (performance.now() - start > 5 * capMs) throw new Error("no answer from the page");
      const now = await within(5000, readMetrics());
      if (now && now.ThreadTime - cpuAtStart > capMs) throw new OverCap();
    }
    const { result, exceptionDetails: failure } = await reply;
    if (failure) throw new Error(failure.exception?.description ?? failure.text);
    return result.value;
  }

  /** @type {(name: string, ...values: unknown[]) => Promise<any>} */
  const call = (name, ...values) => evaluate(`bench.${name}(...${JSON.stringify(values)})`);

  /** @type {<T>(label: string, action: () => Promise<T>) => Promise<T>} */
  async function profiled(label, action) {
    if (!profile) return action();
    await cdp.send("Profiler.enable");
    await cdp.send("Profiler.setSamplingInterval", { interval: 100 });
    await cdp.send("Profiler.start");
    const result = await action();
    printProfile(label, (await cdp.send("Profiler.stop")).profile);
    return result;
  }

  /** @type {(label: string) => Promise<Record<string, number>>} */
  async function measure(label) {
    await cdp.send("HeapProfiler.collectGarbage");
    const [before, after] = await profiled(label, async () => {
      const first = await readMetrics();
      await evaluate("bench.run()", first.ThreadTime);
      return [first, await readMetrics()];
    });
    const spent = (/** @type {string} */ name) => after[name] - before[name];
    return {
      cpu: spent("ThreadTime"),
      task: spent("TaskDuration"),
      script: spent("ScriptDuration"),
      layout: spent("LayoutDuration"),
      ...(await call("verify")),
    };
  }

  await evaluate(`import("/${module}.js").then((m) => { globalThis.bench = m.default ?? m; })`);
  return { call, evaluate, measure, profiled, close: () => context.close() };
}

/** @type {<T>(ms: number, promise: Promise<T>) => Promise<T | null>} */
function within(ms, promise) {
  return Promise.race([promise, sleep(ms, null, { ref: false })]);
}

/** @type {(label: string, profile: { nodes: any[] }) => void} */
function printProfile(label, { nodes }) {
  const hits = new Map();
  for (const { callFrame, hitCount } of nodes) {
    const name = callFrame.functionName || `(line ${callFrame.lineNumber + 1})`;
    if (name !== "(idle)") hits.set(name, (hits.get(name) ?? 0) + hitCount);
  }
  const total = [...hits.values()].reduce((a, b) => a + b, 0);
  const top = [...hits].sort((a, b) => b[1] - a[1]).slice(0, 10);
  const shares = top.map(([name, count]) => `${name} ${Math.round((100 * count) / total)}%`);
  console.error(`${label}, self time: ${shares.join(", ")}`);
}
