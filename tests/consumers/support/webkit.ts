import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll } from "vitest";
import { asRoot } from "../../../scripts/lib/browser.mjs";
import { which } from "../../../scripts/lib/commands.mjs";
import { ensureTool } from "../../../scripts/lib/install.mjs";
import { startProgram } from "../../support/server.js";
import { useWebDriver } from "./webdriver.js";

export { bundleSite } from "../../support/browser.js";

export function useBrowser() {
  let screen;
  afterAll(() => void screen?.kill());

  return useWebDriver(async () => {
    ensureTool({
      name: "webkit",
      isUsable: () => Boolean(which("WebKitWebDriver") && which("Xvfb")),
      installers: () => [
        { command: asRoot("apt-get update -q && apt-get install -qy webkit2gtk-driver xvfb") },
      ],
    });
    // WebKitGTK has no headless mode. Xvfb picks a free display, and prints its number.
    screen = spawn("Xvfb", ["-displayfd", "1"], { stdio: ["ignore", "pipe", "ignore"] });
    const [display] = await once(screen.stdout, "data");
    const driver = await startProgram((port) => ["WebKitWebDriver", `--port=${port}`], {
      healthPath: "/status",
      env: { DISPLAY: `:${Number(display)}` },
    });
    return { driver };
  });
}
