import { afterAll, beforeAll } from "vitest";
import { bundleSite, useBrowser } from "../support/browser.js";
import { serve, type Server } from "../support/server.js";

/** Returns a function that runs an agent in Chromium, on an origin of its own, and logs the run. */
export function useAgentInBrowser() {
  const open = useBrowser();
  let site: Server;
  beforeAll(async () => {
    site = await serve(await bundleSite(new URL("apps/ask.ts", import.meta.url)));
  });
  afterAll(() => site?.close());

  return async (question: string, options: object) => {
    const page = await open(site.url);
    const outcome = await page.evaluate((args) => window.ask(...args), [question, options]);
    console.log(JSON.stringify({ question, ...outcome }));
    return outcome;
  };
}
