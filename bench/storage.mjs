// Times storage in Chromium, on real IndexedDB. Build the package first. See docs/storage.md.
import { createServer } from "node:http";
import { once } from "node:events";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { ensureBrowser, quietFlags } from "../scripts/lib/browser.mjs";
import { root } from "../scripts/lib/paths.mjs";

const SIZES = [1000, 10_000];
const THREADS = 1000;
/** How far above linear, or above flat, a ratio may be before it counts as growth. */
const SLACK = 1.5;

/** Runs in the page. Every figure is in milliseconds. */
async function measure([sizes, threadCount]) {
  const { createAgent, createChat, indexedDBStorage } = globalThis.millrace;
  const inner = indexedDBStorage();
  let [onWrite, body] = [() => {}, undefined];
  const storage = {
    ...inner,
    async write(...values) {
      const isWritten = await inner.write(...values);
      onWrite(values[2]);
      return isWritten;
    },
  };
  const fetch = async () => new Response(new ReadableStream({ start: (given) => (body = given) }));
  const agent = createAgent({ model: "test", baseURL: "/v1", fetch });
  const median = (values) => values.sort((one, other) => one - other)[values.length >> 1];
  const messagesOf = (length) =>
    Array.from({ length }, (_, index) => ({
      id: `m${index}`,
      role: index % 2 ? "assistant" : "user",
      parts: [{ type: "text", text: `${index} ${"some words ".repeat(36)}` }],
    }));

  async function open(id, messages) {
    const start = performance.now();
    const chat = createChat({ agent, id, storage, messages });
    await chat.settled();
    const { storageError } = chat.getState();
    if (storageError) throw new Error(storageError.message);
    return { chat, ms: performance.now() - start };
  }

  async function timeOpening(id, isWhole) {
    const times = [];
    for (let run = 0; run < 7; run++) {
      const { chat, ms } = await open(id);
      if (!isWhole(chat.getState())) throw new Error(`${id} did not open whole.`);
      chat.dispose();
      times.push(ms);
    }
    return median(times);
  }

  /** From the request to save one more delta of a reply, until IndexedDB has committed it. */
  async function timeDelta(chat) {
    const next = (type) =>
      new Promise((resolve) => {
        const remove = chat.listen((event) => event.type === type && (remove(), resolve()));
      });
    body = undefined;
    void chat.sendMessage("Go on");
    while (!body) await new Promise((resolve) => setTimeout(resolve));
    const [times, sizes] = [[], []];
    for (let run = 0; run < 101; run++) {
      const content = `word${run} `;
      const arrived = next("text.delta");
      const written = new Promise((resolve) => {
        onWrite = (items) => JSON.stringify(items).includes(content) && resolve(items);
      });
      const frame = JSON.stringify({ choices: [{ index: 0, delta: { content } }] });
      body.enqueue(new TextEncoder().encode(`data: ${frame}\n\n`));
      await arrived;
      const start = performance.now();
      dispatchEvent(new Event("pagehide"));
      const items = await written;
      times.push(performance.now() - start);
      sizes.push(JSON.stringify(items).length);
    }
    onWrite = () => {};
    await chat.stop();
    return { delta: median(times), bytes: median(sizes) };
  }

  const warm = await open("warm", messagesOf(100));
  await timeDelta(warm.chat);
  warm.chat.dispose();
  const results = [];
  for (const size of sizes) {
    const id = `size-${size}`;
    const first = await open(id, messagesOf(size));
    first.chat.dispose();
    const opening = await timeOpening(id, ({ messages }) => messages.length === size);
    results.push({ id, saving: first.ms, opening, rounds: [] });
  }
  // The sizes take turns, so that a change in the machine's load falls on both.
  for (let round = 0; round < 5; round++) {
    for (const { id, rounds } of results) {
      const { chat } = await open(id);
      rounds.push(await timeDelta(chat));
      chat.dispose();
    }
  }
  for (const result of results) {
    result.delta = median(result.rounds.map(({ delta }) => delta));
    result.bytes = median(result.rounds.map(({ bytes }) => bytes));
  }

  const { chat } = await open("many");
  const json = JSON.stringify(messagesOf(10));
  for (let count = 0; count < threadCount; count++) await chat.importThread(json);
  chat.dispose();
  return [results, await timeOpening("many", ({ threads }) => threads.length === threadCount)];
}

const { outputFiles } = await build({
  stdin: {
    contents: `export * from "millrace"; export * from "millrace/storage";`,
    resolveDir: root,
  },
  bundle: true,
  minify: true,
  globalName: "millrace",
  write: false,
});
const server = createServer((_, response) => response.setHeader("content-type", "text/html").end());
await once(server.listen(0, "127.0.0.1"), "listening");
// A profile on disk, since a private one keeps IndexedDB in memory.
const browser = await chromium.launchPersistentContext("", {
  executablePath: ensureBrowser().browser,
  args: quietFlags,
});
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}`);
  await page.addScriptTag({ content: outputFiles[0].text });
  const [[small, large], listing] = await page.evaluate(measure, [SIZES, THREADS]);

  const linear = SIZES[1] / SIZES[0];
  console.log(`| Case | ${SIZES.join(" messages | ")} messages | Ratio | At most | Holds |`);
  console.log("| --- | --: | --: | --: | --: | --- |");
  for (const [name, field, growth] of [
    ["Saving the whole thread, ms", "saving", linear],
    ["Opening, ms", "opening", linear],
    ["Saving a delta, ms", "delta", 1],
    ["Saving a delta, bytes", "bytes", 1],
  ]) {
    const ratio = large[field] / small[field];
    const figures = [small[field], large[field], ratio, growth * SLACK].map((n) => n.toFixed(1));
    console.log(`| ${name} | ${figures.join(" | ")} | ${ratio <= growth * SLACK ? "yes" : "NO"} |`);
  }
  console.log(`\nListing ${THREADS} threads and opening the newest: ${listing.toFixed(1)} ms`);
} finally {
  await browser.close();
  server.close();
}
