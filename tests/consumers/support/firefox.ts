import { asRoot } from "../../../scripts/lib/browser.mjs";
import { which } from "../../../scripts/lib/commands.mjs";
import { ensureTool, fromCondaForge, fromCrate } from "../../../scripts/lib/install.mjs";
import { startProgram } from "../../support/server.js";
import { useOfflineEnvironment } from "./offline.js";
import { useWebDriver } from "./webdriver.js";

export { bundleSite } from "../../support/browser.ts";

const driverVersion = "0.36.0";
const findFirefox = () => which("firefox") ?? which("firefox-esr");

/** The path of the stock Firefox. */
export function ensureFirefox() {
  ensureTool({
    name: "firefox",
    isUsable: () => Boolean(findFirefox()),
    installers: () => [{ command: asRoot("apt-get update -q && apt-get install -qy firefox-esr") }],
  });
  return findFirefox();
}

export function useBrowser() {
  const offline = useOfflineEnvironment();

  return useWebDriver(async () => {
    const binary = ensureFirefox();
    ensureTool({
      name: `geckodriver-${driverVersion}`,
      isUsable: () => Boolean(which("geckodriver")),
      installers: (prefix) => [
        fromCondaForge(prefix, `geckodriver=${driverVersion}`),
        fromCrate(prefix, `geckodriver@${driverVersion}`),
      ],
    });
    const driver = await startProgram((port) => ["geckodriver", `--port=${port}`], {
      healthPath: "/status",
    });
    const proxy = new URL(offline.http_proxy).host;
    const capabilities = {
      "moz:firefoxOptions": { binary, args: ["-headless"] },
      // Firefox never uses a proxy for loopback.
      proxy: { proxyType: "manual", httpProxy: proxy, sslProxy: proxy },
    };
    return { driver, capabilities };
  });
}
