import { existsSync } from "node:fs";
import { which } from "./commands.mjs";
import { ensureTool } from "./install.mjs";

const programs = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const macChrome = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
const APT = "apt-get update -q && apt-get install -qy chromium chromium-driver";
const SHELL = "chromium-headless-shell";

/** Keeps a test browser from contacting its vendor. */
export const quietFlags = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-quic",
  "--disable-sync",
  "--no-first-run",
];

/** The paths of Chromium and its driver. `CHROME_BIN` and `CHROMEDRIVER` override the search. */
export function ensureBrowser() {
  ensureTool({
    name: "chromium",
    isUsable: () => Boolean(findBrowser() && findDriver()),
    installers: () => [
      { command: asRoot(`${APT} ${SHELL}`) },
      { command: asRoot(APT) },
      { command: ["brew", "install", "--cask", "google-chrome", "chromedriver"] },
    ],
  });
  return /** @type {{ browser: string, driver: string }} */ ({
    browser: findBrowser(),
    driver: findDriver(),
  });
}

/**
 * The path of the browser for tests: Chromium's headless shell where it is installed, since that
 * opens a page for a fraction of the CPU time of a whole window.
 */
export function ensureTestBrowser() {
  const { browser } = ensureBrowser();
  return process.env.CHROME_BIN || which(SHELL) || browser;
}

function findBrowser() {
  const installed = [...programs.map(which), macChrome].find((path) => path && existsSync(path));
  return process.env.CHROME_BIN || installed;
}

function findDriver() {
  return process.env.CHROMEDRIVER || which("chromedriver");
}

/**
 * @param {string} script
 * @returns {import("./commands.mjs").Command}
 */
export function asRoot(script) {
  // -n: a test run must not stop to ask for a password.
  return process.getuid?.() === 0 ? ["sh", "-c", script] : ["sudo", "-n", "sh", "-c", script];
}
