import { mockModel } from "millrace/testing";
import { beforeAll, expect, onTestFinished } from "vitest";
import { bundleSite, useBrowser } from "../support/browser.js";
import { serve } from "../support/server.js";
import { textOf } from "../ts/chat-support.js";

/** Returns the function that starts a site, whose tabs share one browser profile. */
export function useSite() {
  const open = useBrowser();
  let files;
  beforeAll(async () => {
    files = await bundleSite(new URL("storage-app.ts", import.meta.url));
  });

  return async (turns, { runTool = () => "done", mock = {}, backend } = {}) => {
    const model = mockModel(turns, { strict: true, ...mock });
    const runs = [];
    const server = await serve(async (request) => {
      const { pathname } = new URL(request.url);
      if (pathname === "/blank")
        return new Response("", { headers: { "content-type": "text/html" } });
      if (pathname.startsWith("/api")) return backend(request);
      if (request.method === "GET") return files(request);
      if (pathname !== "/tool") return model(request);
      runs.push(await request.json());
      return new Response(await runTool(runs.length));
    });
    onTestFinished(server.close);
    const blank = await open(`${server.url}/blank`);
    const errors = [];
    onTestFinished(() => expect(errors).toEqual([]));

    async function openTab(query = "") {
      const opened = blank.context().waitForEvent("page");
      await blank.evaluate((url) => void window.open(url, "", "noopener"), `/?${query}`);
      const page = await opened;
      page.on("pageerror", (error) => errors.push(error));
      await loaded(page);
      return tabOf(page);
    }
    return { requests: model.requests, runs, blank, openTab };
  };
}

const loaded = (page) =>
  page.waitForFunction(() => window.chat?.getState().loading === false, null, { polling: 10 });

function tabOf(page) {
  async function state() {
    const now = await page.evaluate(() => window.chat.getState());
    const last = now.messages.at(-1);
    return { ...now, last, texts: now.messages.map(textOf), queued: now.queue.map(textOf) };
  }
  return {
    page,
    state,
    /** Calls an action and waits for it. */
    call: (name, ...values) =>
      page.evaluate(([name, values]) => window.chat[name](...values), [name, values]),
    /** Calls an action and does not wait. */
    begin: (name, ...values) =>
      page.evaluate(([name, values]) => void window.chat[name](...values), [name, values]),
    shows: (fields) => expect.poll(state, { timeout: 60_000 }).toMatchObject(fields),
    reload: () => page.reload().then(() => loaded(page)),
    /** Ends the page's process, so that no handler of its own runs. */
    async kill() {
      const session = await page.context().newCDPSession(page);
      const crashed = page.waitForEvent("crash");
      // The page is gone before it can answer.
      session.send("Page.crash").catch(() => {});
      await crashed;
      await page.close();
    },
  };
}
