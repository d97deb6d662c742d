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
  "first-load": [
    /^shim\/(error|message|random|sequence|unique|files\/load|remote\/offers|wasm\/(lazy|configure)|agent\/tool)\.ts$/,
    /^shim\/run\/(?!call-notes|continu|effect-pump|estimate|pace|patches|stored-calls).*\.ts$/,
    /^conversation\/(thread\/(?!actors|apply|calls|protocol|resume|title).*|chat\/(?!backends|extras|later|page-tasks|task-actions).*)\.ts$/,
  ],
  later: [/^conversation\/(thread\/(apply|resume)|chat\/later\/.*)\.ts$/],
  drivers: [
    /^shim\/(http\/(?!backoff|mask|refusal|report|sse).*|wasm\/(instance|unpack)|files\/holds)\.ts$/,
    /^shim\/run\/(continuation|continue-request|effect-pump|pace|patches)\.ts$/,
    /^\.\.\/generated\/types\.ts$/,
  ],
  remote: [/^shim\/remote\/(body|core|messages|request|turns)\.ts$/],
};

/**
 * Code that loads apart from the loop gets its own copy of the loop's small modules that have no
 * state. A chunk that they shared could fail for good: a browser that remembers a failed import
 * can be given a new URL only for the entry, and WebKit never repeats a failed preload.
 */
const COPIED = {
  modules:
    /^shim\/(run\/(continuation|continue-request|pace|patches)|agent\/plans|http\/deadline|local\/(copy-json|load-files|model|payloads))\.ts$/,
  into: /^(conversation\/(chat|storage|thread)|interface\/element)\/|^tools\/plan|^shim\/(local|run)\/(ask|summarize|title|files|paced-|tool|guardrails|output|reply-writer)|\?copy$/,
};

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
        // What every first reply loads has a copy to itself, which spares it a request.
        const suffix = groupOf(from) === "later" ? "?later?copy" : "?copy";
        return { path: join(source, file), suffix };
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
  return Object.entries(GROUPS).find(([, paths]) => paths.some((path) => path.test(file)))?.[0];
}
