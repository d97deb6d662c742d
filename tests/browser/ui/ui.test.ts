import { mockModel, turn } from "millrace/testing";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { serve } from "../../support/server.js";
import { bundle, renderOnServer } from "../markdown/site.js";

const open = useBrowser();
const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const STYLE = `millrace-chat { height: 30rem } ol { height: 5rem; overflow: auto; white-space: pre } .weather { color: rgb(1, 2, 3) }`;
const record = (data) => `data: ${JSON.stringify(data)}\n\n`;
const chunk = (delta, finish_reason?) => record({ choices: [{ index: 0, delta, finish_reason }] });

describe.each(["react.tsx", "vue.ts", "svelte.ts"])("%s", (file) => {
  let files, html;
  beforeAll(async () => {
    const script = `
      import * as common from "../ui/common.js";
      import { start } from "../ui/${file}";
      Object.assign(window, common);
      start(document.querySelector("main"));`;
    [files, html] = await Promise.all([
      bundle(script, "client"),
      renderOnServer(`../ui/${file}`, {}),
    ]);
  });

  /** Hydrates the server's HTML. The test writes the first reply, and `turns` are the others. */
  async function openApp(turns = []) {
    const model = mockModel(turns, { strict: true });
    const posts = [];
    let stream;
    const server = await serve(async (request) => {
      const { pathname } = new URL(request.url);
      if (request.method === "POST") {
        posts.push(await request.clone().json());
        if (stream && pathname.startsWith("/v1")) return model(request);
        const body = new ReadableStream({ start: (it) => void (stream = it) });
        const headers = { "content-type": "text/event-stream" };
        return new Response(body.pipeThrough(new TextEncoderStream()), { headers });
      }
      const page = `<!doctype html><meta charset="utf-8"><style>${STYLE}</style><main>${html}</main><script type="module" src="stdin.js"></script>`;
      const type = files.has(pathname) ? "javascript" : "html";
      return new Response(files.get(pathname) ?? page, {
        headers: { "content-type": `text/${type}` },
      });
    });
    onTestFinished(server.close);
    const page = await open(server.url);
    const warnings = [];
    page.on("console", (message) => {
      const isOurs =
        /warning|error/.test(message.type()) && !message.text().includes("lit.dev/msg");
      if (isOurs) warnings.push(message.text());
    });
    // The warnings of hydration come before a listener can be added.
    await page.reload();
    onTestFinished(() => expect(warnings).toEqual([]));
    const button = (name) => page.getByRole("button", { name, exact: true });
    await button("Go C").waitFor();
    return {
      page,
      posts,
      button,
      shows: (selector, ...texts) =>
        eventually(() => page.locator(selector).allTextContents()).toEqual(texts),
      async write(text, isLast = false, count = 1) {
        await eventually(() => posts.length).toBeGreaterThanOrEqual(count);
        stream.enqueue(text);
        if (isLast) stream.close();
      },
    };
  }

  test("Chat draws the app's components, with its context, styles and state", async () => {
    const { page, button, shows, write } = await openApp([
      turn.toolCall("pay", { sum: 5 }),
      turn.text("Done.\n\n```plot\nsin\n```"),
    ]);
    const call = (fields) => chunk({ tool_calls: [{ index: 0, id: "w", function: fields }] });
    expect(await page.locator("millrace-chat.mine").getByText("Nothing yet").isVisible()).toBe(
      true,
    );
    await page.evaluate(() => void window.chat.sendMessage("Hi"));

    await write(call({ name: "weather", arguments: '{"city":"Os' }));
    await shows(".weather", "Os C");
    await page.locator(".weather input").fill("kept");
    await write(call({ arguments: 'lo"}' }) + chunk({}, "tool_calls"), true);
    await shows(".weather", "Oslo 4 C");
    await shows(".stock", "3");
    await button("Unit").click();
    await shows(".weather", "Oslo 4 F");
    await button("Go F").waitFor();

    const drawn = await page.evaluate(() => window.renders.w);
    await button("Pay 5").click();
    await shows(".plot", "sin");
    await shows(".share", "user", "assistant");
    expect(await page.evaluate(() => window.renders.w)).toBe(drawn);
    expect(await button("Pay 5").count()).toBe(0);
    expect(await page.locator(".weather input").inputValue()).toBe("kept");
    const look = await page.locator(".weather").evaluate((card) => ({
      color: getComputedStyle(card).color,
      isInPlace: !!card.parentElement.assignedSlot.closest("[part~=tool]"),
      attributes: card.getAttributeNames(),
    }));
    expect(look).toEqual({ color: "rgb(1, 2, 3)", isInPlace: true, attributes: ["class"] });

    await page.evaluate(() => window.chat.setMessages([]));
    await shows(".weather, .stock, .share, .plot");
  });

  test("useComposer sends on Enter but not inside an IME, and takes files three ways", async () => {
    const { page, posts, button, shows } = await openApp();
    const field = page.locator("#field");
    await field.press("Enter");
    await field.pressSequentially("a");
    await field.press("Shift+Enter");
    const session = await page.context().newCDPSession(page);
    for (const text of ["に", "にほ"]) {
      await session.send("Input.imeSetComposition", {
        text,
        selectionStart: text.length,
        selectionEnd: text.length,
      });
    }
    await field.dispatchEvent("keydown", { key: "Enter", isComposing: true });
    await session.send("Input.insertText", { text: "日本" });
    expect(await field.inputValue()).toBe("a\n日本");

    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Pick").click()]);
    await chooser.setFiles({
      name: "picked.txt",
      mimeType: "text/plain",
      buffer: Buffer.from("1"),
    });
    await shows("#files", "picked.txt");
    const fire = (type, name) =>
      field.evaluate(
        (target, [type, name]) => {
          const data = new DataTransfer();
          data.items.add(new File(["2"], name, { type: "text/plain" }));
          const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
          return target.dispatchEvent(
            new (type === "paste" ? ClipboardEvent : DragEvent)(type, init),
          );
        },
        [type, name],
      );
    expect(await fire("paste", "pasted.txt")).toBe(false);
    await fire("dragover", "dropped.txt");
    await shows("#flags", "true,true,true,false");
    await fire("drop", "dropped.txt");
    await shows("#files", "picked.txt,pasted.txt,dropped.txt");
    expect(posts).toEqual([]);

    await field.press("Enter");
    await eventually(() => posts.length).toBe(1);
    const parts = await page.evaluate(() => window.chat.getState().messages[0].parts);
    expect(parts.map((part) => part.filename ?? part.text).join()).toBe(
      "picked.txt,pasted.txt,dropped.txt,a\n日本",
    );
    await shows("#flags, #files", "true,false,false,false", "");
    expect(await field.inputValue()).toBe("");

    await page.evaluate(() => window.chat.dispose());
    await field.fill("Refused");
    await button("Post").click();
    await shows("#flags", "true,true,false,true");
    expect(await field.inputValue()).toBe("Refused");
  });

  test("useFollow stays at the end until the reader scrolls, and goes back on a send", async () => {
    const { page, shows, write } = await openApp();
    const list = page.locator("form > ol");
    const gap = () =>
      list.evaluate((it) => Math.round(it.scrollHeight - it.scrollTop - it.clientHeight));
    const grow = async (word) => {
      await write(chunk({ content: `${"line\n".repeat(20)}${word}` }));
      await list.getByText(word).waitFor();
    };
    const say = async () => (await page.fill("#field", "Hi"), page.press("#field", "Enter"));
    await say();
    await grow("first");
    await eventually(gap).toBe(0);

    await list.evaluate((it) => (it.scrollTop = 10));
    await shows("#flags", "false,false,false,false");
    await grow("second");
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    expect(await list.evaluate((it) => it.scrollTop)).toBe(10);

    await say();
    await grow("third");
    await eventually(gap).toBe(0);
  });

  test("useObject and useCompletion show what has arrived", async () => {
    const { page, posts, button, shows, write } = await openApp();
    expect(html).toContain("?,false");
    await button("Object").click();
    await write('{"city":"Os');
    await shows("#object", "Os,true");
    await write('lo"}', true);
    await shows("#object", "Oslo,false");

    await page.fill("#prompt", "A poem");
    await page.press("#prompt", "Enter");
    await write(record({ type: "text-delta", id: "0", delta: "Roses" }), false, 2);
    await shows("#completion", "Roses");
    expect(await page.inputValue("#prompt")).toBe("");
    expect(posts).toEqual(["Go", { prompt: "A poem" }]);
  });
});
