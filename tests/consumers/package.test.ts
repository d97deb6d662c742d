import { describe, expect, test } from "vitest";
import { readJson } from "../../scripts/lib/packages.mjs";
import { ensureNewerNode } from "../../scripts/lib/toolchain.mjs";
import { testNode } from "./support/node.js";
import { tool, useProject } from "./support/project.js";

const project = useProject("node");
const { exports } = readJson("package.json");
const entries = Object.keys(exports);
const needingPeers = /^\.\/(react|vue|svelte|otel)/;

test("publint has no complaint", async () => {
  expect(await project.run([tool("publint"), "--strict", project.tarball])).toContain("All good");
});

test("are-the-types-wrong passes its ESM-only profile", async () => {
  // A binary or a page is a file to serve, not a module with types.
  const binaries = entries.filter((entry) => /\.(wasm|html)$/.test(entry));
  const options = ["--profile", "esm-only", "--no-definitely-typed", "--format", "ascii"];
  const command = [tool("attw"), project.tarball, ...options, "--exclude-entrypoints", ...binaries];

  expect(await project.run(command)).toContain('"millrace/server"');
});

describe.each([
  ["this Node", () => process.execPath],
  ["a newer Node", ensureNewerNode],
])("%s", (_, findNode) => {
  testNode(project, findNode);

  test("can require every entry that needs no peer dependency", async () => {
    const script = entries
      .filter((entry) => exports[entry].default && !needingPeers.test(entry))
      .map((entry) => `require("millrace${entry.slice(1)}");`);

    expect(await project.run([findNode(), "--eval", script.join("")])).toBe("");
  });
});

test("Vitest with jsdom needs no set-up", async () => {
  const command = [tool("vitest"), "run", "--globals", "--environment=jsdom"];

  expect(await project.run(command, { TYPEOF_DOCUMENT: "object" })).toMatch(/Tests +1 passed/);
});
