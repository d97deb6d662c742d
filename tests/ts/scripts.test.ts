import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { config } from "../../scripts/lib/config.mjs";
import { checkDeclared } from "../../scripts/lib/dependencies.mjs";
import { updateFolder } from "../../scripts/lib/folder.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { runLogged, runQuietly, runSideBySide } from "../../scripts/lib/steps.mjs";

function temporaryFolder() {
  const folder = fs.mkdtempSync(join(tmpdir(), "millrace-scripts-"));
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

describe("steps side by side", () => {
  test("start together unless one waits for another", async () => {
    const log = [];

    await runSideBySide({ last: { needs: ["a"], after: ["b"] }, a: {}, b: {} }, async (name) => {
      log.push(`start ${name}`);
      await new Promise(setImmediate);
      return log.push(`end ${name}`) > 0;
    });

    expect(log.slice(0, 2).sort()).toEqual(["start a", "start b"]);
    expect(log.slice(4)).toEqual(["start last", "end last"]);
  });

  test("a failure holds back only what needs it", async () => {
    const steps = { a: {}, b: { needs: ["a"] }, c: { needs: ["b"] }, d: { after: ["a", "c"] } };

    const outcomes = await runSideBySide(steps, async (name) => name !== "a");

    expect(outcomes).toStrictEqual({ a: false, b: undefined, c: undefined, d: true });
  });

  test.for([
    ["", true],
    ["process.exit(1)", false],
    ["process.kill(process.pid, 'SIGKILL')", false],
  ])("a logged script that ends with `%s` succeeds: %s", async ([ending, succeeds]) => {
    const log = join(temporaryFolder(), "logs/step.log");
    const script = `console.log("out"); console.error("error"); ${ending}`;

    expect(await runLogged(["--eval", script], log)).toBe(succeeds);
    expect(fs.readFileSync(log, "utf8")).toBe("out\nerror\n");
  });
});

test("a quiet script shows its steps, and the rest only if it fails", async () => {
  const shown = vi.spyOn(console, "error").mockReturnValue();
  onTestFinished(() => shown.mockRestore());
  const script = 'console.error("▸ Building"); console.log("Compiling gear");';

  await runQuietly(["--eval", script]);
  expect(shown.mock.calls).toEqual([["▸ Building"]]);

  const failing = runQuietly(["--eval", `${script} process.exitCode = 1;`]);
  await expect(failing).rejects.toThrow("Compiling gear");
});

test("a build rewrites what changed, removes what is gone, and touches nothing else", () => {
  const folder = temporaryFolder();
  const at = (name) => join(folder, name);
  for (const name of ["same", "changed", "old/gone", "types/kept"]) {
    fs.mkdirSync(dirname(at(name)), { recursive: true });
    fs.writeFileSync(at(name), "before");
    fs.utimesSync(at(name), 0, 0);
  }
  const files = { same: "before", changed: "after", "new/added": "after" };

  const byPath = new Map(Object.entries(files).map(([name, text]) => [at(name), text]));
  updateFolder(folder, byPath, at("types"));

  expect(fs.readdirSync(folder).sort()).toEqual(["changed", "new", "same", "types"]);
  for (const [path, text] of byPath) expect(fs.readFileSync(path, "utf8")).toBe(text);
  expect(["same", "types/kept"].map((name) => fs.statSync(at(name)).mtimeMs)).toEqual([0, 0]);
});

test("a development dependency cannot be bundled", () => {
  const inputs = ["pkg/src/index.ts", "node_modules/idb/build/index.js"];

  expect(() => checkDeclared(inputs)).not.toThrow();
  expect(() => checkDeclared([...inputs, "node_modules/zod/index.js"])).toThrow("node_modules/zod");
});

test("the small wasm-bindgen has the version that the build asks for", () => {
  const lock = fs.readFileSync(join(root, "scripts/wasm-bindgen/Cargo.lock"), "utf8");

  expect(lock).toContain(`"wasm-bindgen-cli-support"\nversion = "${config.tools["wasm-bindgen"]}"`);
});
