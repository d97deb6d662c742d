import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { transformSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { capture, run } from "../../scripts/lib/commands.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { ensureNewerNode } from "../../scripts/lib/toolchain.mjs";
import { useBrowser } from "../support/browser.js";
import { startProgram } from "../support/server.js";
import { pack } from "./support/project.js";

const example = readFileSync(join(root, "README.md"), "utf8").match(/```[jt]s\n(.*?)```/s)[1];
// What the example's mock says last, and so what a working run prints.
const reply = [...example.matchAll(/turn\.text\("(.+?)"/g)].at(-1)[1];

/** A git install builds the wasm, while the other suites share the cores. */
const INSTALL_MS = 25 * 60_000;
const vite = join(root, "node_modules/.bin/vite");
const open = useBrowser();

/** What to give `npm install`. */
const sources = {
  "the packed tarball": pack,
  "the last commit, through git"() {
    return `git+${pathToFileURL(root)}#${capture(["git", "rev-parse", "HEAD"]).trim()}`;
  },
};

describe.each(Object.keys(sources))("the README's example, on %s", (source) => {
  let cwd;
  const write = (name, text) => writeFileSync(join(cwd, name), text);

  beforeAll(() => {
    cwd = mkdtempSync(join(tmpdir(), "millrace-consumer-"));
    write("package.json", '{ "private": true, "type": "module" }');
    write("example.ts", example);
    write("example.js", transformSync(example, { loader: "ts" }).code);
    write("index.html", '<!doctype html><script type="module" src="/example.ts"></script>');
    // A git install builds the crate. This saves it minutes of compiling the dependencies again.
    const env = { CARGO_TARGET_DIR: process.env.CARGO_TARGET_DIR ?? join(root, "target") };
    run(["npm", "install", sources[source](cwd)], { cwd, env });
  }, INSTALL_MS);
  afterAll(() => rmSync(cwd, { recursive: true }));

  async function expectReplyFrom(command, NODE_ENV) {
    const server = await startProgram(
      (port) => [vite, command, cwd, "--host", "127.0.0.1", "--port", port, "--strictPort"],
      { healthPath: "/", env: { NODE_ENV } },
    );
    onTestFinished(server.close);
    const page = await open(server.url);
    const printed = async () => (await page.consoleMessages()).map((line) => line.text()).join("");
    await expect.poll(printed, { timeout: 60_000 }).toContain(reply);
  }

  test.each([
    ["this Node", () => process.execPath],
    ["a newer Node", ensureNewerNode],
  ])("runs in %s", (_, findNode) => {
    expect(capture([findNode(), "example.js"], { cwd }).replaceAll("\n", "")).toContain(reply);
  });

  test("type-checks against the shipped declarations", () => {
    const options = "--noEmit --strict --module nodenext --target es2022".split(" ");
    expect(() => run(["tsc", ...options, "example.ts"], { cwd })).not.toThrow();
  });

  test("runs in Vite's development server", () => expectReplyFrom("dev", "development"));

  test("runs in Vite's production build", async () => {
    run([vite, "build"], { cwd, env: { NODE_ENV: "production" } });
    await expectReplyFrom("preview", "production");
  });
});
