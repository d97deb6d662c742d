// The main thread's CPU time for `useObject`, beside the AI SDK's. See docs/performance.md.
// node bench/object/run.mjs [--runs 5] [--kb 10,100]
import { parseArgs } from "node:util";
import { chromium } from "playwright-core";
import { ensureBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { folder, installHarness } from "../lib/harness.mjs";
import { bundle, cpu, median } from "../lib/page.mjs";

/** At 100 KB, as a share of the AI SDK's time. */
const TARGET = 0.1;
/** About four tokens. */
const CHUNK = 16;

const { values } = parseArgs({
  options: { runs: { type: "string", default: "5" }, kb: { type: "string", default: "10,100" } },
});

/** The same component for both. `ask` resolves when the whole object is drawn and validated. */
const app = (/** @type {string} */ from) => `
  import { useObject } from "${from}";
  import { createElement as h, useEffect } from "react";
  import { createRoot } from "react-dom/client";
  import { z } from "zod";
  const item = z.object({ id: z.number(), name: z.string(), note: z.string(), tags: z.array(z.string()) });
  const schema = z.object({ items: z.array(item) });
  let chunks, count, finish, finished;
  // Each chunk comes in a task of its own, as from a network.
  const fetch = async () => {
    const { port1, port2 } = new MessageChannel();
    let at = 0;
    const pull = (stream) => new Promise((next) => {
      port1.onmessage = () => next(at < chunks.length ? stream.enqueue(chunks[at++]) : stream.close());
      port2.postMessage(0);
    });
    return new Response(new ReadableStream({ pull }));
  };
  function App() {
    const { object, submit } = useObject({ api: "/", schema, fetch, onFinish: (result) => finish(result) });
    useEffect(() => {
      window.prepare = (text) => {
        const bytes = new TextEncoder().encode(text);
        count = JSON.parse(text).items.length;
        chunks = Array.from({ length: Math.ceil(bytes.length / ${CHUNK}) }, (_, at) => bytes.slice(at * ${CHUNK}, (at + 1) * ${CHUNK}));
        finished = new Promise((resolve) => (finish = resolve));
      };
      window.ask = async () => {
        submit("Go");
        if ((await finished).object?.items.length !== count) throw new Error("The object is wrong.");
        while (!document.body.textContent.startsWith(count + ":")) await new Promise(requestAnimationFrame);
      };
    });
    return h("p", null, object?.items?.length, ":", object?.items?.at(-1)?.note);
  }
  createRoot(document.body.appendChild(document.createElement("div"))).render(h(App));`;

installHarness();
const scripts = {
  millrace: await bundle(app("millrace/react"), folder),
  peer: await bundle(app("@ai-sdk/react"), folder),
};
const browser = await chromium.launch({
  executablePath: ensureBrowser().browser,
  args: quietFlags,
});
try {
  const rows = {};
  for (const kb of values.kb.split(",").map(Number)) {
    const samples = { millrace: [], peer: [] };
    for (let run = 0; run < Number(values.runs); run++) {
      for (const name in scripts) samples[name].push(await measure(scripts[name], textOf(kb)));
    }
    const [ours, theirs] = [median(samples.millrace), median(samples.peer)];
    rows[`useObject, ${kb} KB`] = {
      "Millrace, ms": Math.round(ours),
      "AI SDK, ms": Math.round(theirs),
      share: Number((ours / theirs).toFixed(3)),
      ...(kb === 100 && { "at most": TARGET, holds: ours / theirs <= TARGET }),
    };
  }
  console.table(rows);
} finally {
  await browser.close();
}

/** @type {(script: string, text: string) => Promise<number>} */
async function measure(script, text) {
  const page = await browser.newPage();
  try {
    await page.addScriptTag({ content: script, type: "module" });
    await page.waitForFunction(() => window.ask);
    await page.evaluate((given) => window.prepare(given), text);
    return await cpu(page, () => window.ask());
  } finally {
    await page.close();
  }
}

/** @param {number} kb */
function textOf(kb) {
  const items = [];
  for (let size = 0; size < kb * 1000; size += JSON.stringify(items.at(-1)).length + 1) {
    const id = items.length;
    const note = `Stop ${id} lies by the river, and is "best" in the early morning.`;
    items.push({ id, name: `Place ${id}`, note, tags: ["walk", "view"] });
  }
  return JSON.stringify({ items });
}
