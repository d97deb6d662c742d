// Imports, those of types too, go from higher layers to lower ones, and never in a circle.

import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

/** Lowest first. Each name is a folder or a file of `pkg/src`. */
const LAYERS = [
  ["error", "message", "random", "result", "tree"],
  ["wasm"],
  ["files"],
  ["run"],
  ["http"],
  ["agent", "local", "storage"],
  ["chat", "remote", "tools", "testing", "otel"],
  ["server", "controllers", "generation", "markdown", "index"],
  ["element", "bindings", "mcp-apps"],
  ["react", "vue", "svelte", "standalone", "workerd"],
];

const source = new URL("../../pkg/src/", import.meta.url);
const files = readdirSync(source, { recursive: true }).filter((name) => name.endsWith(".ts"));
const graph = new Map(files.map((file) => [file, importsOf(file)]));

function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(new URL(file, source), "utf8"));
  return importedFiles
    .filter(({ fileName }) => fileName.startsWith("."))
    .map(({ fileName }) => posix.join(posix.dirname(file), fileName).replace(/\.js$/, ".ts"))
    .filter((imported) => files.includes(imported));
}

function layerOf(file) {
  const layer = LAYERS.findIndex((names) => names.includes(file.split(/[/.]/)[0]));
  if (layer < 0) throw new Error(`${file} is in no layer.`);
  return layer;
}

/** The first circle that is found, as the files along it. */
function circleIn(imports, path = [], sound = new Set()) {
  for (const file of path.length > 0 ? imports.get(path.at(-1)) : imports.keys()) {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    const circle = !sound.has(file) && circleIn(imports, [...path, file], sound);
    if (circle) return circle;
    sound.add(file);
  }
}

test("no file imports from a higher layer", () => {
  const upward = [...graph].flatMap(([file, imports]) =>
    imports.filter((one) => layerOf(one) > layerOf(file)).map((one) => `${file} → ${one}`),
  );
  expect(upward).toEqual([]);
});

test("no imports form a circle", () => {
  expect(circleIn(graph)).toBeUndefined();
});

test("the checks see imports of types, lazy imports and circles", () => {
  expect(graph.get("run/port.ts")).toContain("run/turn.ts");
  expect(graph.get("chat/create.ts")).toContain("storage/threads.ts");
  const circular = new Map([...graph, ["message.ts", ["tree.ts"]]]);
  expect(circleIn(circular)).toEqual(expect.arrayContaining(["message.ts", "tree.ts"]));
});
