// Playwright 1.63, under another name. Later ones send a command that Firefox does not have.
import { firefox } from "playwright-firefox-esr";
import { useBrowser as useLaunched } from "../../support/browser.ts";
import { ensureFirefox } from "./firefox.js";
import { useOfflineEnvironment } from "./offline.js";

export { bundleSite } from "../../support/browser.ts";

/** The stock Firefox with all of Playwright's page, which drives it through WebDriver BiDi. */
export function useBrowser() {
  const offline = useOfflineEnvironment();
  return useLaunched(() =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: ensureFirefox(),
      firefoxUserPrefs: { "dom.events.testing.asyncClipboard": true },
      env: { ...process.env, ...offline },
    }),
  );
}
