import axe from "axe-core";
import type { Locator, Page } from "playwright-core";
import { beforeAll, expect, onTestFinished } from "vitest";
import { bundleSite, useBrowser } from "../../support/browser.js";
import { type Handler, serve } from "../../support/server.js";

export const phone = { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true };

export const policy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src * data:";

/** Returns the function that opens app.ts. `backend` answers its POST requests. */
export function useElementPage(): (options?: {
  backend?: Handler;
  isStrict?: boolean;
  isPhone?: boolean;
}) => Promise<Page> {
  const open = useBrowser();
  let site: Handler;
  beforeAll(async () => {
    site = await bundleSite(new URL("app.ts", import.meta.url));
  });
  return async ({ backend, isStrict, isPhone } = {}) => {
    const server = await serve(async (request) => {
      if (backend && request.method === "POST") return backend(request);
      const response = await site(request);
      if (isStrict) {
        response.headers.set(
          "content-security-policy",
          `${policy}; require-trusted-types-for 'script'`,
        );
      }
      return response;
    });
    onTestFinished(server.close);
    return open(server.url, isPhone ? phone : undefined);
  };
}

export const eventually = (read) => expect.poll(read, { timeout: 30_000 });
export const part = (page: Page, name: string) => page.locator(`[part~="${name}"]`);
export const button = (scope: Page | Locator, name: string) =>
  scope.getByRole("button", { name, exact: true });
export const composer = (page: Page) => page.getByRole("textbox", { name: "Message", exact: true });

/** Waits for the elements to be one for each text, and to contain it. */
export const shows = (locator: Locator, ...texts: string[]) =>
  eventually(async () =>
    (await locator.allTextContents()).map((text) => text.replace(/\s+/g, " ")),
  ).toEqual(texts.map((text) => expect.stringContaining(text)));

export const isChromium = (page: Page) =>
  page.context().browser().browserType().name() === "chromium";

/** Firefox has no such permission, and is started with the clipboard open instead. */
export async function allowClipboard(page: Page): Promise<void> {
  if (isChromium(page))
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
}

export async function say(page: Page, text: string): Promise<void> {
  await composer(page).fill(text);
  await composer(page).press("Enter");
}

export async function expectAccessible(page: Page): Promise<void> {
  // It is over a megabyte of script, so only the pages that are checked get it.
  if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run("main"));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(
    serious.map(({ id, nodes }) => [id, nodes.map((node) => node.html + node.failureSummary)]),
  ).toEqual([]);
}

export const assistant = (parts, fields = {}) => ({
  id: "a",
  role: "assistant",
  status: "complete",
  parts,
  ...fields,
});
export const user = (text, id = "u") => ({ id, role: "user", parts: [{ type: "text", text }] });
