import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ensureBrowser, quietFlags } from "./browser.mjs";
import { run, ScriptError } from "./commands.mjs";
import { MANIFEST } from "./documents.mjs";
import { config, featureArguments, wasmTarget } from "./config.mjs";
import { root } from "./paths.mjs";
import { ensurePostgres } from "./postgres.mjs";
import { ensureNewerNode, ensureToolchain } from "./toolchain.mjs";
import { wasmEnvironment } from "./wasm.mjs";

/** @typedef {import("./steps.mjs").Order & { run: (args: string[]) => void }} Suite */

/**
 * The build comes first, since most suites wait for it. Then three lines run side by side: the
 * browser's tests, Node's, and all that uses cargo, which locks its folder.
 * @type {Record<string, Suite>}
 */
export const everydaySuites = {
  // Two steps install all that the suites share, so that no two of them install the same thing.
  toolchain: {
    run() {
      ensureToolchain({ withTestRunner: true });
      tryAhead(ensureNewerNode);
    },
  },
  programs: { run: () => [ensureBrowser, ensurePostgres].forEach(tryAhead) },
  build: { needs: ["toolchain"], run: () => run([process.execPath, "scripts/build.mjs"]) },
  format: {
    needs: ["toolchain"],
    after: ["eslint"],
    run() {
      ensureToolchain();
      run(["cargo", "fmt", "--check"]);
      run(["cargo", "fmt", "--check", "--manifest-path", MANIFEST]);
      run(["rustfmt", "--check", "--edition=2024", "scripts/wasm-bindgen/main.rs"]);
      run(["prettier", "--check", "."]);
    },
  },
  clippy: {
    needs: ["toolchain"],
    after: ["build"],
    run() {
      ensureToolchain();
      const denyWarnings = ["--", "-D", "warnings"];
      run(["cargo", "clippy", "--all-targets", "--all-features", ...denyWarnings]);
      const selections = [...Object.keys(config.builds).map(featureArguments), ["--test", "web"]];
      selections.push(["--manifest-path", MANIFEST, "--all-features", "--target-dir=target"]);
      for (const selection of selections) {
        run(["cargo", "clippy", "--target", wasmTarget, ...selection, ...denyWarnings], {
          env: wasmEnvironment(),
        });
      }
    },
  },
  eslint: { after: ["toolchain"], run: (args) => run(["eslint", "--max-warnings=0", ...args]) },
  types: { needs: ["build"], run: () => run(["tsc", "--project", "tsconfig.json"]) },
  rust: {
    needs: ["toolchain"],
    after: ["clippy"],
    run(args) {
      ensureToolchain();
      run(["cargo", "test", ...args]);
    },
  },
  wasm: {
    needs: ["toolchain"],
    after: ["programs", "rust"],
    run(args) {
      ensureToolchain({ withTestRunner: true });
      const { browser, driver } = ensureBrowser();
      const mode = ["--headless", "--chrome", "--chromedriver", driver, "--mode", "no-install"];
      run(["wasm-pack", "test", ...mode, "--test", "web", ...args], {
        env: { ...wasmEnvironment(), WASM_BINDGEN_TEST_WEBDRIVER_JSON: writeCapabilities(browser) },
      });
    },
  },
  size: {
    needs: ["build"],
    after: ["programs", "types"],
    run: () => run([process.execPath, "scripts/size.mjs"]),
  },
  ts: vitest("ts", ["size"]),
  browser: vitest("browser", ["programs"]),
  consumers: vitest("consumers", ["wasm"]),
};

/**
 * These install frameworks or more browsers, so `npm run test:all` adds them to the everyday ones.
 * @type {Record<string, Suite>}
 */
export const portabilitySuites = {
  apps: vitest("apps", Object.keys(everydaySuites), "--reporter=verbose"),
  firefox: vitest("firefox", ["apps"], "--reporter=verbose"),
  webkit: vitest("webkit", ["firefox"], "--reporter=verbose"),
};

/**
 * These download a model or a gateway, so they run only when named.
 * @type {Record<string, Suite>}
 */
export const slowSuites = { model: vitest("model"), gateway: vitest("gateway") };

/** @type {(project: string, after?: string[], ...flags: string[]) => Suite} */
function vitest(project, after, ...flags) {
  return {
    needs: ["build"],
    after,
    run: (args) => run(["vitest", "run", "--project", project, ...flags, ...args]),
  };
}

/**
 * If a program cannot be installed, only the tests that need it fail.
 * @param {() => unknown} install
 */
function tryAhead(install) {
  try {
    install();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(error.message);
  }
}

/**
 * Tells the driver which browser to start, and returns the file's path.
 * @param {string} browser
 */
function writeCapabilities(browser) {
  const path = join(root, "target/webdriver.json");
  const options = { binary: browser, args: quietFlags };
  mkdirSync(join(root, "target"), { recursive: true });
  writeFileSync(path, JSON.stringify({ "goog:chromeOptions": options }));
  return path;
}
