// The suites that watch one page for a while: its longest task, and its memory.
import { setTimeout as sleep } from "node:timers/promises";
import { inApp } from "./app-page.mjs";
import { longestTask } from "./page.mjs";
import { generate, PACED } from "./workloads.js";

/** @typedef {{ name: string, unit: string, target: number, figure: number }} Check */

const REPEATS = 1000;
/** Less than a leak of about 100 bytes a run would add. */
const HEAP_NOISE_KB = 100;

/** @type {Record<string, () => Promise<Check[]>>} */
export const endurance = {
  async tasks() {
    const { events, history, expected } = generate(PACED, "openai");
    const checks = [];
    for (const framework of ["React", "Vue", "Svelte"]) {
      const figure = await inApp("frameworks.js", paced(events), async (page) => {
        await page.evaluate((values) => globalThis.app.render(...values), [framework, history]);
        return longestTask(page, async () => {
          const shown = await page.evaluate(() => globalThis.app.send());
          if (shown !== expected.text) throw new Error(`${framework} shows the wrong reply.`);
        });
      });
      checks.push({
        name: `Longest task while ${framework} streams`,
        unit: "ms",
        target: 50,
        figure,
      });
    }
    return checks;
  },

  async memory() {
    const work = generate({ kind: "text", size: 200 }, "openai");
    const checks = [];
    for (const subject of ["runs", "chats"]) {
      const [before, after] = await inApp("memory.js", paced([]), async (page) => {
        const session = await page.context().newCDPSession(page);
        async function round() {
          await page.evaluate(
            (values) => globalThis.app.repeat(...values),
            [subject, REPEATS, work],
          );
          await session.send("HeapProfiler.collectGarbage");
          const { usedSize } = await session.send("Runtime.getHeapUsage");
          return { heap: usedSize, wasm: await page.evaluate(() => globalThis.app.wasmBytes()) };
        }
        // The heap also holds compiled code, which grows until the engine has warmed up.
        await round();
        return [await round(), await round()];
      });
      if (before.wasm === 0) throw new Error("The page saw no wasm memory.");
      const growth = (name, kind, target) => ({
        name: `${name} growth over 1,000 ${subject}, from ${Math.round(before[kind] / 1000)} KB`,
        unit: "KB",
        target,
        figure: (after[kind] - before[kind]) / 1000,
      });
      checks.push(growth("Heap", "heap", HEAP_NOISE_KB), growth("Wasm memory", "wasm", 0));
    }
    return checks;
  },
};

/** Answers with one event each millisecond. @type {(events: string[]) => import("node:http").RequestListener} */
function paced(events) {
  return async (_, response) => {
    const start = performance.now();
    for (const [index, event] of events.entries()) {
      if (index > performance.now() - start) await sleep(1);
      response.write(event);
    }
    response.end();
  };
}
