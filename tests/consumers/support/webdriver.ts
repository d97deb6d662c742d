import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import type { Server } from "../../support/server.js";

/**
 * `useBrowser` of tests/support/browser.ts, for the stock browsers that Playwright cannot drive. A
 * page has only the methods that the tests use, and hears of uncaught errors once it has loaded.
 */
export function useWebDriver(start: () => Promise<{ driver: Server; capabilities?: object }>) {
  let driver: Server;
  let session: string;

  async function command(path: string, body?: object, method = "POST") {
    const headers = { "content-type": "application/json" };
    const response = await fetch(driver.url + path, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`WebDriver ${path}: ${value.error}: ${value.message}`);
    return value;
  }

  beforeAll(async () => {
    const started = await start();
    driver = started.driver;
    const alwaysMatch = { ...started.capabilities, timeouts: { implicit: 30_000 } };
    const { sessionId, capabilities } = await command("/session", {
      capabilities: { alwaysMatch },
    });
    session = `/session/${sessionId}`;
    console.log(capabilities.browserName, capabilities.browserVersion);
  });
  afterAll(async () => {
    try {
      if (session) await command(session, undefined, "DELETE");
    } finally {
      await driver?.close();
    }
  });

  const evaluate = (body: () => unknown) =>
    command(`${session}/execute/sync`, { script: `return (${body})()`, args: [] });

  async function click(name: string) {
    const query = { using: "xpath", value: `//button[.="${name}"]` };
    const [id] = Object.values(await command(`${session}/element`, query));
    await command(`${session}/element/${id}/click`, {});
  }

  return async (url: string) => {
    await command(`${session}/url`, { url });
    await evaluate(() => {
      window.uncaught = [];
      addEventListener("error", ({ message }) => window.uncaught.push(message));
      addEventListener("unhandledrejection", ({ reason }) => window.uncaught.push(String(reason)));
    });
    onTestFinished(async () => expect(await evaluate(() => window.uncaught)).toEqual([]));
    return { evaluate, getByRole: (_, { name }) => ({ click: () => click(name) }) };
  };
}
