// Keeps modules that load together in one chunk.
//
// esbuild makes a chunk for each set of entries that share code, here and again in an app's build.
// Each is a request, and is gzipped by itself, which added a fifth to an app's first load.
import { readdirSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { root } from "./paths.mjs";

const source = join(root, "pkg/src");
const files = [
  ...readdirSync(source, { recursive: true, encoding: "utf8" }),
  "../generated/types.ts",
];

/** Patterns for paths in pkg/src. A group imports only from itself and from those before it. */
const GROUPS = {
  "first-load":
    /^(error|message|random|tree|files\/load|remote\/offers|wasm\/(lazy|configure)|agent\/tool|chat\/(?!extras).*|run\/(?!continuation|effect-pump|estimate|pace|patches|thread-protocol).*)\.ts$/,
  drivers:
    /^(http\/.*|wasm\/(instance|unpack)|run\/(continuation|effect-pump|pace|patches)|files\/holds|\.\.\/generated\/types)\.ts$/,
  // Not what loads later still, nor the code for schemas, which apps without the loop use too.
  local:
    /^local\/(?!ask|summarize|title|files|long-history|paced-payloads|schema|json-schema).*\.ts$/,
  remote: /^remote\/(core|drive|ai-sdk|posted-run|messages|request|turns)\.ts$/,
};

/**
 * These folders get their own copy of the drivers' small modules that have no state. Vite preloads
 * a chunk that is shared, and WebKit never tries a failed preload again.
 */
const COPIED = { modules: /^run\/(continuation|patches)\.ts$/, into: /^(chat|element|storage)\// };

/**
 * Whoever imports one module of a group is made to import them all. Unused code is still dropped.
 * @type {import("esbuild").Plugin}
 */
export const chunksPlugin = {
  name: "chunks",
  setup(build) {
    build.onResolve({ filter: /^\..*\.js$/, namespace: "file" }, ({ path, importer }) => {
      const file = relative(source, resolve(importer, "..", path)).replace(/\.js$/, ".ts");
      const from = relative(source, importer);
      if (COPIED.modules.test(file) && COPIED.into.test(from)) {
        return { path: join(source, file), suffix: "?copy" };
      }
      const group = groupOf(file);
      const isFromOutside = group && group !== groupOf(from);
      return isFromOutside ? { path: file, namespace: "member" } : undefined;
    });
    build.onLoad({ filter: /./, namespace: "member" }, ({ path }) => ({
      contents: `import "group:${groupOf(path)}"; export * from "./${path}";`,
      resolveDir: source,
    }));
    build.onResolve({ filter: /^group:/ }, ({ path }) => ({
      path: path.slice("group:".length),
      namespace: "group",
    }));
    build.onLoad({ filter: /./, namespace: "group" }, ({ path }) => {
      const members = files.filter((file) => groupOf(file) === path);
      const contents = members.map((file) => `export * from "./${file}";`).join("\n");
      return { contents, resolveDir: source };
    });
  },
};

/** @param {string} file relative to pkg/src */
function groupOf(file) {
  return Object.entries(GROUPS).find(([, paths]) => paths.test(file))?.[0];
}
