import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ensureBrowser, quietFlags } from "./browser.mjs";
import { run } from "./commands.mjs";
import { config, featureArguments, wasmTarget } from "./config.mjs";
import { root } from "./paths.mjs";
import { ensureToolchain } from "./toolchain.mjs";
import { wasmEnvironment } from "./wasm.mjs";

/** @typedef {Record<string, (args: string[]) => void>} Suites */

/** @type {Suites} */
export const everydaySuites = {
  format() {
    ensureToolchain();
    run(["cargo", "fmt", "--check"]);
    run(["prettier", "--check", "."]);
  },
  clippy() {
    ensureToolchain();
    const denyWarnings = ["--", "-D", "warnings"];
    run(["cargo", "clippy", "--all-targets", "--all-features", ...denyWarnings]);
    const selections = [...Object.keys(config.builds).map(featureArguments), ["--test", "web"]];
    for (const selection of selections) {
      run(["cargo", "clippy", "--target", wasmTarget, ...selection, ...denyWarnings], {
        env: wasmEnvironment(),
      });
    }
  },
  eslint(args) {
    run(["eslint", "--max-warnings=0", ...args]);
  },
  types() {
    ensureBuilt();
    run(["tsc", "--project", "tsconfig.json"]);
  },
  rust(args) {
    ensureToolchain();
    run(["cargo", "test", ...args]);
  },
  wasm(args) {
    ensureToolchain();
    const { browser, driver } = ensureBrowser();
    const mode = ["--headless", "--chrome", "--chromedriver", driver, "--mode", "no-install"];
    run(["wasm-pack", "test", ...mode, "--test", "web", ...args], {
      env: { ...wasmEnvironment(), WASM_BINDGEN_TEST_WEBDRIVER_JSON: writeCapabilities(browser) },
    });
  },
  size() {
    ensureBuilt();
    run([process.execPath, "scripts/size.mjs"]);
  },
  ts: (args) => vitest("ts", args),
  browser: (args) => vitest("browser", args),
  consumers: (args) => vitest("consumers", args),
};

/**
 * These install frameworks or more browsers, so `npm run test:all` adds them to the everyday ones.
 * @type {Suites}
 */
export const portabilitySuites = {
  apps: (args) => vitest("apps", ["--reporter=verbose", ...args]),
  firefox: (args) => vitest("firefox", ["--reporter=verbose", ...args]),
  webkit: (args) => vitest("webkit", ["--reporter=verbose", ...args]),
};

/**
 * These download a model or a gateway, so they run only when named.
 * @type {Suites}
 */
export const slowSuites = {
  model: (args) => vitest("model", args),
  gateway: (args) => vitest("gateway", args),
};

let isBuilt = false;

function ensureBuilt() {
  if (!isBuilt) run([process.execPath, "scripts/build.mjs"]);
  isBuilt = true;
}

/**
 * @param {string} project
 * @param {string[]} args
 */
function vitest(project, args) {
  ensureBuilt();
  run(["vitest", "run", "--project", project, ...args]);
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
