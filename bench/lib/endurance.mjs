// The suites that watch one page for a while: its longest task, and its memory.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { compile } from "svelte/compiler";
import { ensureBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/paths.mjs";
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
      const figure = await inPage("frameworks.js", events, async (page, browser) => {
        await page.evaluate((values) => globalThis.app.render(...values), [framework, history]);
        await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
        const shown = await page.evaluate(() => globalThis.app.send());
        if (shown !== expected.text) throw new Error(`${framework} shows the wrong reply.`);
        return longestTask(JSON.parse(String(await browser.stopTracing())).traceEvents);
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
      const [before, after] = await inPage("memory.js", [], async (page) => {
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

/** In milliseconds of the main thread's CPU time, the framework's work and layout included. */
function longestTask(trace) {
  const threads = trace.filter(({ args }) => args?.name === "CrRendererMain");
  const isOnMain = ({ pid, tid }) => threads.some((main) => main.pid === pid && main.tid === tid);
  const tasks = trace.filter((event) => event.name === "RunTask" && event.tdur && isOnMain(event));
  if (tasks.length === 0) throw new Error("The trace holds no tasks.");
  return tasks.reduce((longest, { tdur }) => Math.max(longest, tdur), 0) / 1000;
}

/** Opens a module of bench/pages as `app`, beside a server that sends an event each millisecond. */
async function inPage(module, events, use) {
  const files = await bundle(module);
  const server = createServer(async (request, response) => {
    const script = files.get(request.url);
    if (script) return response.writeHead(200, { "content-type": "text/javascript" }).end(script);
    if (request.method === "GET") return response.end("<!doctype html><main></main>");
    const start = performance.now();
    for (const [index, event] of events.entries()) {
      if (index > performance.now() - start) await sleep(1);
      response.write(event);
    }
    response.end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const browser = await chromium.launch({
    executablePath: ensureBrowser().browser,
    args: quietFlags,
  });
  try {
    const page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${server.address().port}/`);
    await page.evaluate(`import("/${module}").then((app) => { globalThis.app = app; })`);
    return await use(page, browser);
  } finally {
    await browser.close();
    server.close();
  }
}

/** @param {string} module */
async function bundle(module) {
  const svelte = ({ path }) => ({ contents: compile(readFileSync(path, "utf8"), {}).js.code });
  const { outputFiles } = await build({
    entryPoints: [join(root, "bench/pages", module)],
    outdir: "out",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    write: false,
    plugins: [
      { name: "svelte", setup: (bundler) => bundler.onLoad({ filter: /\.svelte$/ }, svelte) },
    ],
  });
  return new Map(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
}
