// Bundles small apps with Vite, and holds them to the budgets in wasm-pack.toml.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { svelte } from "@sveltejs/vite-plugin-svelte";
import { build } from "vite";
import { main, ScriptError } from "./lib/commands.mjs";
import { config } from "./lib/config.mjs";
import { root } from "./lib/paths.mjs";

await main(async () => {
  const rows = [];
  for (const [name, { app, lazy, target, guard = target }] of Object.entries(config.sizes)) {
    const sizes = (await loadedChunks(app, lazy)).map(
      ({ code }) => gzipSync(code, { level: 9 }).length,
    );
    rows.push({
      name,
      KB: sizes.reduce((sum, size) => sum + size) / 1000,
      target,
      guard,
      chunks: sizes.join(" + "),
    });
  }
  console.table(rows);
  const over = rows.filter(({ KB, guard }) => KB > guard).map(({ name }) => name);
  if (over.length > 0) throw new ScriptError(`Over the size in wasm-pack.toml: ${over.join(", ")}`);
});

/**
 * The chunks that an app loads at its start and, with `lazy`, all that it could load later.
 * @param {string} app its source
 * @param {boolean} lazy
 */
async function loadedChunks(app, lazy) {
  // Inside the package, so that `millrace` resolves to its build.
  const input = join(root, "target/size-app.js");
  mkdirSync(join(root, "target"), { recursive: true });
  writeFileSync(input, app);
  const [{ output }] = await build({
    root,
    configFile: false,
    plugins: [svelte({ configFile: false })],
    logLevel: "error",
    build: {
      write: false,
      // An app build would add Vite's own 0.6 KB loader, which any lazy import shares.
      lib: { entry: input, formats: ["es"] },
      rolldownOptions: {
        external: /^(react|vue|svelte)(\/|$)/,
        preserveEntrySignatures: "allow-extension",
        output: { minify: true, comments: false },
      },
    },
  });
  const chunks = new Set(output.filter((chunk) => chunk.isEntry));
  for (const { imports, dynamicImports } of chunks) {
    const names = lazy ? [...imports, ...dynamicImports] : imports;
    for (const chunk of output) if (names.includes(chunk.fileName)) chunks.add(chunk);
  }
  return [...chunks];
}
