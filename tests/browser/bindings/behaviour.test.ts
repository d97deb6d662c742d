import { mockModel, turn } from "millrace/testing";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { serve } from "../../support/server.js";
import { clientScript, renderOnServer } from "./build.js";

const open = useBrowser();
const eventually = (read) => expect.poll(read, { timeout: 30_000 });

describe.each(["react.tsx", "vue.ts", "svelte.ts"])("%s", (file) => {
  let script, rendered;
  beforeAll(async () => {
    [script, rendered] = await Promise.all([clientScript(file), renderOnServer(file)]);
  });

  /** Opens the app beside a gateway that plays `turns`. A warning in the console fails the test. */
  async function openApp(turns, html = "") {
    const model = mockModel(turns, { strict: true, delayMs: 2 });
    const signals = [];
    const server = await serve((request) => {
      if (request.method === "POST") return (signals.push(request.signal), model(request));
      const page = `<!doctype html><meta charset="utf-8"><main>${html}</main><script src="app.js"></script>`;
      const [body, type] = request.url.endsWith(".js") ? [script, "javascript"] : [page, "html"];
      return new Response(body, { headers: { "content-type": `text/${type}` } });
    });
    onTestFinished(server.close);
    const page = await open(server.url);
    const warnings = [];
    page.on("console", (message) => {
      const isWarning =
        /warning|error/.test(message.type()) && !message.text().startsWith("Failed to load");
      if (isWarning) warnings.push(message.text());
    });
    onTestFinished(() => expect(warnings).toEqual([]));
    return {
      page,
      model,
      signals,
      send: () => page.getByRole("button").click(),
      shows: (...lines) =>
        eventually(() => page.locator("output, li").allTextContents()).toEqual(lines),
    };
  }

  test("a delta draws only its own message again", async () => {
    const reply = "word ".repeat(60);
    const list = { todos: [{ content: "Answer", status: "pending" }] };
    const { page, send, shows } = await openApp([
      turn.toolCall("todos", list),
      turn.text("One"),
      turn.text(reply),
    ]);
    await page.evaluate(() => show({ agent }));
    await send();
    await shows("default ready", "Hi", "One");
    expect(await page.locator("p").textContent()).toBe("1");
    const before = await page.evaluate(() => renders);

    await send();
    await shows("default ready", "Hi", "One", "Hi", reply);

    const after = await page.evaluate(() => renders);
    expect(after).toMatchObject(before);
    expect(Object.keys(after)).toHaveLength(Object.keys(before).length + 2);
  });

  test("mounting, under StrictMode in React, makes one request and does not abort it", async () => {
    const { page, model, shows } = await openApp([turn.text("Once")]);

    await page.evaluate(() => show(eager.resuming()));

    await shows("default ready", "Well?", "Once");
    expect(model.requests).toHaveLength(1);
  });

  test("unmounting ends the run of a chat that it owns", async () => {
    const { page, send, shows, signals } = await openApp([turn.hold("So")]);
    await page.evaluate(() => show({ agent }));
    await send();
    await shows("default streaming", "Hi", "So");

    await page.evaluate(() => app.unmount());

    await eventually(() => signals[0].aborted).toBe(true);
  });

  test("unmounting leaves a given chat running, with no subscriber", async () => {
    const { page, send, shows } = await openApp([turn.hold("So")]);
    await page.evaluate(() => {
      const chat = (window.chat = createChat({ agent }));
      window.live = new Set();
      const subscribe = (listener) => {
        const unsubscribe = chat.subscribe(listener);
        live.add(unsubscribe);
        return () => (live.delete(unsubscribe), unsubscribe());
      };
      show({ ...chat, subscribe });
    });
    await send();
    await shows("default streaming", "Hi", "So");
    expect(await page.evaluate(() => live.size)).toBeGreaterThan(0);

    await page.evaluate(() => app.unmount());

    await eventually(() => page.evaluate(() => live.size)).toBe(0);
    expect(await page.evaluate(() => chat.getState().status)).toBe("streaming");
  });

  test("changing the id changes the chat, and ends the earlier one", async () => {
    const { page, send, shows, signals } = await openApp([turn.hold("First"), turn.text("Second")]);
    await page.evaluate(() => show({ agent, id: "a" }));
    await send();
    await shows("a streaming", "Hi", "First");

    await page.evaluate(() => app.update({ agent, id: "b" }));
    await shows("b ready");
    await send();

    await shows("b ready", "Hi", "Second");
    await eventually(() => signals[0].aborted).toBe(true);
  });

  test("new options with the same id keep the chat, and their callbacks are the ones called", async () => {
    const { page, send, shows } = await openApp([turn.text("One"), turn.error(403)]);
    await page.evaluate(() => show({ agent, onError: () => (window.heard = "old") }));
    await send();
    await shows("default ready", "Hi", "One");

    await page.evaluate(() => app.update({ agent, onError: () => (window.heard = "new") }));
    await send();

    await eventually(() => page.locator("output").textContent()).toBe("default error forbidden");
    expect(await page.locator("li").nth(1).textContent()).toBe("One");
    expect(await page.evaluate(() => heard)).toBe("new");
  });

  test("a selector follows a change of its chat, and of its argument", async () => {
    const { page, shows } = await openApp([]);
    await page.evaluate(() => {
      window.saying = (text) => [{ id: text, role: "user", parts: [{ type: "text", text }] }];
      window.chats = ["a", "b"].map((id) =>
        createChat({ agent, id, messages: saying(`in ${id}`) }),
      );
      show(chats[0]);
    });
    await shows("a ready", "in a");

    await page.evaluate(() => app.update(chats[1]));
    await shows("b ready", "in b");
    await page.evaluate(() => chats[1].setMessages(saying("another")));

    await shows("b ready", "another");
  });

  test("rendering on a server uses no wasm and no network", () => {
    expect(rendered.used).toEqual([]);
    expect(rendered.html.resuming).toContain("Well?");
  });

  test.each([
    ["resuming", ["Well?", "Resumed"]],
    ["stored", ["Well?"]],
  ])("a %s chat hydrates without a mismatch", async (name, lines) => {
    const { page, shows } = await openApp([turn.text("Resumed")], rendered.html[name]);
    const fromServer = await page.locator("li").elementHandle();

    await page.evaluate((name) => show(eager[name]()), name);

    await shows("default ready", ...lines);
    expect(await fromServer.evaluate((node) => node.isConnected)).toBe(true);
  });
});
