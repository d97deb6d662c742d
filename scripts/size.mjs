// Builds small apps, and holds them to the budgets in wasm-pack.toml.
import { gzipSync } from "node:zlib";
import { svelte } from "@sveltejs/vite-plugin-svelte";
import { chromium } from "playwright-core";
import { build } from "vite";
import { ensureBrowser, quietFlags } from "./lib/browser.mjs";
import { main, ScriptError } from "./lib/commands.mjs";
import { config } from "./lib/config.mjs";
import { bundlers, fetchedSizes, writeApp } from "./lib/download.mjs";
import { root } from "./lib/paths.mjs";

/** @typedef {{ name: string, KB: number, target: number, files: string }} Row */

await main(async () => {
  const rows = await downloadRows();
  for (const [name, budget] of Object.entries(config.sizes)) {
    rows.push(rowOf(name, await entrySizes(budget.app), budget));
  }
  console.table(rows);
  const over = rows.filter(({ KB, target }) => KB > target).map(({ name }) => name);
  if (over.length > 0) throw new ScriptError(`Over the size in wasm-pack.toml: ${over.join(", ")}`);
});

/** One row for each bundler, and each visit to an app. */
async function downloadRows() {
  /** @type {Row[]} */
  const rows = [];
  const browser = await chromium.launch({
    executablePath: ensureBrowser().browser,
    args: quietFlags,
  });
  try {
    for (const [name, download] of Object.entries(config.downloads)) {
      for (const [bundler, bundle] of Object.entries(bundlers)) {
        const site = await bundle(writeApp(download.app));
        for (const query of download.queries ?? [""]) {
          const sizes = await fetchedSizes(browser, site, { ...download, query });
          rows.push(rowOf([name, query, bundler].filter(Boolean).join(" "), sizes, download));
        }
      }
    }
  } finally {
    await browser.close();
  }
  return rows;
}

/**
 * What importing something adds to an app's first load.
 * @param {string} app its source
 */
async function entrySizes(app) {
  const [{ output }] = await build({
    root,
    configFile: false,
    plugins: [svelte({ configFile: false })],
    logLevel: "error",
    build: {
      write: false,
      lib: { entry: writeApp(app), formats: ["es"] },
      rolldownOptions: {
        external: /^(react|vue|svelte)(\/|$)/,
        preserveEntrySignatures: "allow-extension",
        output: { minify: true, comments: false },
      },
    },
  });
  const chunks = new Set(output.filter((chunk) => chunk.isEntry));
  for (const { imports } of chunks) {
    for (const chunk of output) if (imports.includes(chunk.fileName)) chunks.add(chunk);
  }
  return [...chunks].map(({ code }) => gzipSync(code, { level: 9 }).length);
}

/**
 * @param {string} name
 * @param {number[]} sizes
 * @param {import("./lib/config.mjs").Budget} budget
 * @returns {Row}
 */
function rowOf(name, sizes, { target }) {
  const KB = sizes.reduce((sum, size) => sum + size) / 1000;
  return { name, KB, target, files: sizes.join(" + ") };
}
