import { build } from "esbuild";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { root } from "../../scripts/lib/paths.mjs";

async function bundle(contents) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: root },
    bundle: true,
    format: "esm",
    platform: "node",
    external: [...Object.keys(manifest.peerDependencies), "lit", "*.svelte"],
    write: false,
  });
  return outputFiles[0].text;
}

test("no other entry pulls in the element or Lit", async () => {
  // A framework's `ui` entry has `Chat`, which is the element. unused-hooks.test.ts covers the rest of it.
  const entries = Object.keys(manifest.exports).filter(
    (path) => !/\.\w|element|standalone|\/ui$/.test(path),
  );
  const imports = entries.map(
    (path, index) => `export * as e${index} from "millrace${path.slice(1)}";`,
  );

  const code = await bundle(imports.join("\n"));

  expect(code).toContain("function createChat");
  expect(code).not.toMatch(/from "lit|customElements/);
});

test("a bare import survives tree shaking", async () => {
  expect(await bundle(`import "millrace/element";`)).toContain("customElements.define");
});

test("it can be imported on a server", async () => {
  expect(Object.keys(await import("millrace/element"))).toEqual([
    "MillraceChat",
    "MillraceInspector",
  ]);
});
