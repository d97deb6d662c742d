// Imports, those of types too, go from higher layers to lower ones, and never in a circle.

import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { circleIn } from "../support/circles.js";

/** The parts of `pkg/src`, lowest first, and within each part its layers of folders and files. */
const LAYERS = [
  [
    "shim/error",
    "shim/message",
    "shim/random",
    "shim/result",
    "shim/sequence",
    "shim/snapshot",
    "shim/unique",
  ],
  ["shim/wasm"],
  ["shim/files"],
  ["shim/run"],
  ["shim/http"],
  ["shim/agent", "shim/local", "shim/tasks"],
  ["shim/remote", "tools", "otel", "page-model", "ai-sdk"],
  ["conversation/thread"],
  ["conversation/tasks"],
  ["conversation/storage"],
  ["conversation/chat", "conversation/remote"],
  ["server", "index", "testing"],
  ["interface/controllers", "interface/generation", "interface/markdown"],
  ["interface/element", "interface/bindings", "interface/mcp-apps"],
  ["interface/react", "interface/vue", "interface/svelte", "interface/standalone", "workerd"],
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
  const layer = LAYERS.findIndex((names) =>
    names.some((name) => file === `${name}.ts` || file.startsWith(`${name}/`)),
  );
  if (layer < 0) throw new Error(`${file} is in no layer.`);
  return layer;
}

test("no file imports from a higher layer", () => {
  const upward = [...graph].flatMap(([file, imports]) =>
    imports.filter((one) => layerOf(one) > layerOf(file)).map((one) => `${file} → ${one}`),
  );
  expect(upward).toEqual([]);
});

test("the interface does not import the server", () => {
  const drawing = [...graph].filter(([file]) => file.startsWith("interface/"));
  const imported = drawing.flatMap(([, imports]) => imports);
  expect(imported).toContain("conversation/chat/types.ts");
  expect(imported.filter((file) => file.startsWith("server/"))).toEqual([]);
});

test("no imports form a circle", () => {
  expect(circleIn(graph)).toBeUndefined();
});

test("the checks see imports of types, lazy imports and circles", () => {
  expect(graph.get("shim/run/port.ts")).toContain("shim/run/active-run.ts");
  expect(graph.get("conversation/chat/create.ts")).toContain(
    "conversation/chat/backends/stored.ts",
  );
  const circular = new Map([...graph, ["shim/message.ts", ["conversation/thread/tree.ts"]]]);
  expect(circleIn(circular)).toEqual(
    expect.arrayContaining(["shim/message.ts", "conversation/thread/tree.ts"]),
  );
});

test("no two files export a type of the same name, but for each framework's own", () => {
  const names = files
    .filter((file) => !/^interface\/(vue|svelte)\b/.test(file))
    .flatMap((file) => {
      const text = readFileSync(new URL(file, source), "utf8");
      return [...text.matchAll(/^export (?:abstract )?(?:interface|type|class) (\w+)/gm)];
    })
    .map(([, name]) => name);
  expect(names).toContain("ActiveRun");
  expect(names.filter((name, at) => names.indexOf(name) !== at)).toEqual([]);
});
