// Imports between Rust modules never form a circle. An import counts against the module that
// defines the item, however many pass it on. A module includes its submodules, so those may use
// what their parent defines, and what they import from outside counts as the parent's import.

import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { circleIn } from "../support/circles.js";

/** The text of each file of the crate, by its path in `src`. */
type Sources = Map<string, string>;

interface Module {
  /** The path behind each name that a `use` brings in. */
  aliases: Map<string, string[]>;
  /** The modules of which a `use` brings in every name. */
  globs: string[][];
  /** The names of its own items. */
  items: Set<string>;
  /** Every path that the file imports or spells out, but for those that it only passes on. */
  paths: string[][];
}

const COMMENT_OR_LITERAL = /\/\/.*|\br(#+)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.|[^'\\])'/g;
const INLINE_TESTS = /#\[cfg\(test\)\]\s*mod \w+ \{[^]*/;
const ITEM = /(?<=\b(?:struct|enum|trait|type|fn|const|static) )\w+/g;
const USE = /(\bpub(?:\([^)]*\))? )?\buse ([^;]+);/g;

/** The paths of a `use`, each as text: `a::{b, c::{d}}` gives `a::b` and `a::c::d`. */
function expand(tree: string): string[] {
  const group = /((?:\w+::)+)\{([^{}]*)\}/;
  while (group.test(tree)) {
    tree = tree.replace(group, (_, prefix: string, items: string) =>
      expand(items)
        .map((item) => prefix + item)
        .join(","),
    );
  }
  return tree
    .split(",")
    .map((path) => path.trim().replace("::self", ""))
    .filter((path) => path !== "");
}

function parse(source: string): Module {
  const code = source.replace(COMMENT_OR_LITERAL, "").replace(INLINE_TESTS, "");
  const module: Module = {
    aliases: new Map(),
    globs: [],
    items: new Set(code.match(ITEM)),
    paths: [],
  };
  const body = code.replace(USE, "");
  const words = new Set(body.replace(/\bmod \w+;/g, "").match(/\w+/g));
  for (const [, isPublic, tree] of code.matchAll(USE)) {
    for (const item of expand(tree)) {
      const [text, alias] = item.split(" as ");
      const path = text.split("::");
      const name = alias ?? path[path.length - 1];
      if (name === "*") module.globs.push(path.slice(0, -1));
      else module.aliases.set(name, path);
      if (!isPublic || words.has(name)) module.paths.push(path);
    }
  }
  for (const [path] of body.matchAll(/\w+(?:::\w+)+/g)) module.paths.push(path.split("::"));
  return module;
}

/** For each module, those of its siblings that it imports from. */
function importsIn(sources: Sources): Map<string, string[]> {
  const modules = new Map<string, Module>();
  for (const [file, source] of sources) {
    modules.set(`crate/${file}`.replace(/(\/mod|\/lib)?\.rs$/, ""), parse(source));
  }

  /** The module that defines what `path` names in the module `from`. */
  function ownerOf(from: string, [first, ...rest]: string[], isStart = true): string | undefined {
    if (first === undefined) return from;
    if (first === "crate") return ownerOf("crate", rest, false);
    if (first === "self") return ownerOf(from, rest, false);
    if (first === "super") return ownerOf(from.replace(/\/\w+$/, ""), rest, false);
    if (modules.has(`${from}/${first}`)) return ownerOf(`${from}/${first}`, rest, false);
    const alias = modules.get(from)?.aliases.get(first);
    if (alias && alias[0] !== first) return ownerOf(from, [...alias, ...rest]);
    for (const glob of modules.get(from)?.globs ?? []) {
      const source = glob[0] === first ? undefined : ownerOf(from, glob);
      if (source && modules.get(source)?.items.has(first)) return source;
    }
    return isStart ? undefined : from;
  }

  const imports = new Map([...modules.keys()].map((name) => [name, [] as string[]]));
  for (const [name, { paths }] of modules) {
    for (const path of paths) {
      const from = name.split("/");
      const to = ownerOf(name, path)?.split("/") ?? from;
      const fork = from.findIndex((step, depth) => step !== to[depth]);
      if (fork < 0 || fork === to.length) continue;
      imports.get(from.slice(0, fork + 1).join("/"))?.push(to.slice(0, fork + 1).join("/"));
    }
  }
  return imports;
}

const folder = new URL("../../src/", import.meta.url);
const sources: Sources = new Map(
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".rs"))
    .map((file) => [file, readFileSync(new URL(file, folder), "utf8")]),
);

test("no imports form a circle", () => {
  expect(circleIn(importsIn(sources))).toBeUndefined();
});

test.each([
  ["an import", "use crate::dialect::reading::finish;"],
  ["a nested group", "use crate::{dialect::{self, reading::{finish as end}}, json};"],
  ["a path in the code", "fn end() { super::dialect::reading::finish(); }"],
  ["an item that a parent passes on", "use crate::dialect::Chunk;"],
  ["an item of an imported module", "use crate::dialect; fn end(_: dialect::Chunk) {}"],
])("the check sees a circle made by %s", (_, line) => {
  const changed = new Map([...sources, ["message.rs", `${line}\n${sources.get("message.rs")}`]]);
  expect(circleIn(importsIn(changed))).toContain("crate/message");
});

test("the check sees a circle within a folder, through `pub use settings::*`", () => {
  const changed = new Map([...sources, ["dialect/words.rs", "use super::Settings;"]]);
  expect(circleIn(importsIn(changed))).toContain("crate/dialect/words");
});
