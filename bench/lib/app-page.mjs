// Opens a module of bench/pages in Chromium, bundled as an app would bundle it.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { compile, compileModule } from "svelte/compiler";
import { ensureBrowser, quietFlags } from "../../scripts/lib/browser.mjs";
import { root } from "../../scripts/lib/paths.mjs";

/**
 * The module is the page's `app`, and `onPost` answers what it posts.
 * @type {<T>(module: string, onPost: import("node:http").RequestListener, use: (page: import("playwright-core").Page) => Promise<T>) => Promise<T>}
 */
export async function inApp(module, onPost, use) {
  const files = await bundle(module);
  const server = createServer((request, response) => {
    const script = files.get(request.url);
    if (script) response.writeHead(200, { "content-type": "text/javascript" }).end(script);
    else if (request.method === "GET") response.end("<!doctype html><main></main>");
    else onPost(request, response);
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
    return await use(page);
  } finally {
    await browser.close();
    server.close();
  }
}

/** @param {string} module */
async function bundle(module) {
  function svelte({ path }) {
    const compiler = path.endsWith(".js") ? compileModule : compile;
    return { contents: compiler(readFileSync(path, "utf8"), {}).js.code };
  }
  const { outputFiles } = await build({
    entryPoints: [join(root, "bench/pages", module)],
    outdir: "out",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    conditions: ["svelte", "production"],
    write: false,
    plugins: [
      {
        name: "svelte",
        setup: (bundler) => bundler.onLoad({ filter: /\.svelte(\.js)?$/ }, svelte),
      },
    ],
  });
  return new Map(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
}
