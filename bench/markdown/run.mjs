// The main thread's CPU time for showing Markdown, layout included. See docs/performance.md.
// node bench/markdown/run.mjs [stream] [history] [--runs 5] [--peers] [--texts a,b] [--kb 30,100]
import { parseArgs } from "node:util";
import { chromium } from "playwright-core";
import { ensureBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { folder, installHarness } from "../lib/harness.mjs";
import { bundle, cpu, longestTask, median } from "../lib/page.mjs";
import { contenders } from "./contenders.mjs";
import { textOf, texts } from "./texts.mjs";

/** @typedef {import("playwright-core").Page} Page */

const TARGETS = { mixed: 2.5, code: 3, list: 3, table: 3 };
const DEFINITION = "See [1].\n\n[1]: https://example.org\n\n";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "5" },
    texts: { type: "string", default: Object.keys(texts).join() },
    kb: { type: "string", default: "30" },
    peers: { type: "boolean" },
  },
});
const runs = Number(values.runs);
const browser = await chromium.launch({
  executablePath: ensureBrowser().browser,
  args: [...quietFlags, "--disable-gpu"],
});
try {
  for (const name of positionals.length > 0 ? positionals : ["stream", "history"])
    console.table(await { stream, history }[name]());
} finally {
  await browser.close();
}

/** A reply that grows by 100 characters a frame, as a multiple of appending its lines as plain text. */
async function stream() {
  if (values.peers) installHarness();
  const scripts = {};
  for (const [name, source] of Object.entries(contenders)) {
    if (!name.startsWith("streamdown")) scripts[name] = await bundle(source, root);
    else if (values.peers) scripts[name] = await bundle(source, folder);
  }
  const rows = {};
  for (const kb of values.kb.split(",").map(Number)) {
    for (const kind of values.texts.split(",")) {
      const isLong = kb > 30;
      const text = textOf(kind, kb, isLong ? DEFINITION : "");
      const samples = {};
      for (let run = 0; run < runs; run++) {
        for (const [name, script] of Object.entries(scripts)) {
          // A peer can take half a minute for one short reply.
          if (name.startsWith("streamdown") && (isLong || run > 0)) continue;
          (samples[name] ??= []).push(await inPage(script, (page) => cpu(page, grow, text)));
        }
      }
      const { floor, ...others } = samples;
      const ratios = Object.entries(others).map(([name, times]) => [
        name,
        round(median(times) / median(floor)),
      ]);
      rows[`${kind}, ${kb} KB${isLong ? ", after a definition" : ""}`] = {
        "floor, ms": Math.round(median(floor)),
        "at most": TARGETS[kind],
        ...Object.fromEntries(ratios),
      };
    }
  }
  return rows;
}

/** The element under a long history: the longest task of opening it, a keystroke and a delta. */
async function history() {
  const script = await bundle(contenders["millrace-element"], root);
  const cases = {
    "200 messages": [200, textOf("mixed", 0.1)],
    "2,000 messages": [2000, textOf("mixed", 0.1)],
    "50 messages, 16 KB of code each": [50, textOf("code", 16)],
  };
  const samples = {};
  for (let run = 0; run < runs; run++) {
    for (const [name, [count, reply]] of Object.entries(cases)) {
      const measure = async (page) => {
        // The script's own evaluation is not part of opening a chat.
        const opening = await longestTask(page, () => page.evaluate(open, [count, reply]));
        const keystroke = (await cpu(page, type, 50)) / 50;
        const delta = (await cpu(page, grow, textOf("list", 5))) / 50;
        return { "longest task, ms": opening, "keystroke, ms": keystroke, "delta, ms": delta };
      };
      (samples[name] ??= []).push(await inPage(script, measure, false));
    }
  }
  const medians = (all) =>
    Object.fromEntries(
      Object.keys(all[0]).map((key) => [key, round(median(all.map((one) => one[key])))]),
    );
  return Object.fromEntries(Object.entries(samples).map(([name, all]) => [name, medians(all)]));
}

/** In the page. @param {string} text */
async function grow(text) {
  for (let at = 0; at < text.length; at += 100) {
    window.view.add(text.slice(at, at + 100));
    await window.frame();
  }
  await window.view.end();
  do await window.frame();
  while (!window.view.hasEnded());
}

/** In the page. @param {[count: number, reply: string]} history */
async function open([count, reply]) {
  const messages = Array.from({ length: count }, (_, at) => ({
    id: `m${at}`,
    role: at % 2 ? "assistant" : "user",
    parts: [{ type: "text", text: at % 2 ? reply : "Why?" }],
  }));
  await window.start(messages);
  const { shadowRoot } = document.querySelector("millrace-chat");
  // The first reply is drawn and coloured last.
  const isDone = () =>
    shadowRoot.querySelector(".group")?.children.length === 30 &&
    shadowRoot.querySelector(".md-pieces:last-child > :last-child")?.firstElementChild &&
    shadowRoot.querySelectorAll(".message").length > count;
  while (!isDone()) await new Promise((resolve) => setTimeout(resolve, 200));
}

/** In the page. @param {number} count */
async function type(count) {
  document.querySelector("millrace-chat").focus();
  for (let at = 0; at < count; at++) {
    document.execCommand("insertText", false, "a");
    await window.frame();
  }
}

/** @type {<T>(script: string, use: (page: Page) => Promise<T>, isStarted?: boolean) => Promise<T>} */
async function inPage(script, use, isStarted = true) {
  const page = await browser.newPage();
  await page.evaluate(() => {
    window.frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  });
  await page.addScriptTag({ content: script, type: "module" });
  await page.waitForFunction(() => window.view ?? window.start);
  if (isStarted) await page.evaluate(() => window.start?.());
  return use(page).finally(() => page.close());
}

/** @param {number} number */
function round(number) {
  return Number(number.toFixed(1));
}
