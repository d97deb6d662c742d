import { expect, test } from "vitest";
import {
  allowClipboard,
  assistant,
  button,
  eventually,
  part,
  shows,
  useElementPage,
} from "./page.js";

const open = useElementPage();

const sample = [
  "# Title\r\n\r\nSome *text* &amp; a [link][later]\n#hashtag",
  "Setext\n---",
  "1. one\n\n2. two\n   - [x] done\n\n   more\n\n10. ten",
  "Before a table\n| a | b |\n|:-|-:|\n| 1 | 2 |",
  "```js\nconst a = 1;\n\nconst b = 2;\n```",
  "> quote\nlazy\n\n    indented\n\n    code",
  "[later]: https://example.com/",
  "The end.",
].join("\n\n");

test("tables, lists and coloured code are drawn, and code can be copied", async () => {
  const page = await open();
  await allowClipboard(page);
  await page.evaluate(async (text) => {
    await mountLive();
    await write(text);
    await finish();
  }, sample);

  await shows(page.getByRole("cell"), "1", "2");
  await shows(page.locator("ol > li"), "one", "two", "ten");
  await shows(page.locator(".hljs-keyword"), "const", "const");
  await shows(part(page, "markdown"), "Some text & a link");
  expect(await page.getByRole("checkbox").isChecked()).toBe(true);
  expect(await page.getByRole("link").getAttribute("href")).toBe("https://example.com/");
  await button(page, "Copy code").first().click();
  await button(page, "Copied").waitFor();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
    "const a = 1;\n\nconst b = 2;",
  );
});

test("a copy made while code streams is confirmed, and a later one has the rest", async () => {
  const page = await open();
  await allowClipboard(page);
  await page.clock.install();
  await page.evaluate(() => mountLive().then(() => write("```\nfirst")));
  await button(page, "Copy code").click();
  await button(page, "Copied").waitFor();

  await page.evaluate(() => write(" second\n```").then(() => finish()));
  await page.clock.fastForward(5000);
  await button(page, "Copy code").click();

  await eventually(() => page.evaluate(() => navigator.clipboard.readText())).toBe("first second");
});

test.each([
  ["a finished block", "Keep these words\n\nNext"],
  ["the open paragraph", "Keep these words"],
  ["an open list", "- Keep these words"],
  ["open code", "```\nKeep these words"],
])("a selection in %s survives the rest of the reply", async (_, start) => {
  const page = await open();
  const selected = await page.evaluate(async (start) => {
    await mountLive();
    await write(start);
    const nodes = all(".markdown *").flatMap((element) => [...element.childNodes]);
    const text = nodes.find((node) => node.data?.startsWith("Keep"));
    getSelection().setBaseAndExtent(text, 5, text, 10);
    for (const delta of [" and", " **mo", "re**", "\n\n- item", "\n\nEnd\n"]) await write(delta);
    await finish();
    return getSelection().toString();
  }, start);

  expect(selected).toBe("these");
});

test("1,000 messages are drawn from the end, and a delta touches only its own block", async () => {
  const page = await open();
  const seen = await page.evaluate(async () => {
    const messages = Array.from({ length: 1000 }, (_, index) => ({
      id: `m${index}`,
      role: index % 2 ? "assistant" : "user",
      parts: [{ type: "text", text: `Message **${index}**` }],
    }));
    await mountLive({ chat: { messages } });
    const atFirst = all(".message").map((message) => message.textContent.trim());
    while (all(".message").length < 1000) await nextFrames();
    await write("Finished\n\nOpen");
    while (all(".message").length < 1002) await nextFrames();
    const touched = new Set();
    const observer = new MutationObserver((records) =>
      records.forEach(({ target }) => touched.add(target)),
    );
    observer.observe(all(".log")[0], {
      subtree: true,
      childList: true,
      characterData: true,
      attributes: true,
    });
    for (const delta of [" a", " b", " c"]) await write(delta);
    while (!all(".message").at(-1).textContent.includes("a b c")) await nextFrames();
    const isLaidOut = (message) =>
      message.firstElementChild.checkVisibility({ contentVisibilityAuto: true });
    const [{ scrollHeight, scrollTop, clientHeight }] = all(".scroller");
    return {
      atFirst: ["Message 0", "Message 900", "Message 999"].filter((text) => atFirst.includes(text)),
      touched: [...touched].map((node) => node.textContent),
      laidOut: all(".message").filter(isLaidOut).length,
      gap: scrollHeight - scrollTop - clientHeight,
    };
  });

  expect(seen).toMatchObject({ atFirst: ["Message 999"], touched: ["Open a b c"] });
  expect(seen.laidOut).toBeLessThan(100);
  expect(seen.gap).toBeLessThan(2);
});

test("it follows the reply until the reader scrolls up, and again on request", async () => {
  const page = await open();
  const grow = () => page.evaluate(() => write("A line\n\n".repeat(40)));
  const place = () =>
    part(page, "log").evaluate(({ scrollTop, scrollHeight, clientHeight }) => ({
      top: scrollTop,
      isAtEnd: scrollHeight - scrollTop - clientHeight < 2,
    }));
  await page.evaluate(() => mountLive());
  await grow();
  await eventually(place).toMatchObject({ isAtEnd: true });

  await part(page, "log").evaluate((log) => (log.scrollTop = 100));
  await grow();
  expect(await place()).toEqual({ top: 100, isAtEnd: false });

  await button(page, "Go to the latest message").click();
  await grow();
  await eventually(place).toMatchObject({ isAtEnd: true });
});

test("unfolding something that fits does not offer the way to the latest message", async () => {
  const page = await open();
  const messages = [assistant([{ type: "reasoning", text: "Briefly" }])];
  await page.evaluate((messages) => mountState({ messages }), messages);

  await page.getByText("Reasoning").click();
  await page.evaluate(() => nextFrames());

  expect(await button(page, "Go to the latest message").isVisible()).toBe(false);
});

test("reasoning is open while it streams, and then folds away", async () => {
  const page = await open();
  await page.evaluate(() => mountLive().then(() => write({ reasoning_content: "Let me think" })));
  const thought = part(page, "reasoning").getByText("Let me think");
  await thought.waitFor();

  await page.evaluate(() => write("Answer").then(() => finish()));
  await thought.waitFor({ state: "hidden" });
  await page.getByText("Reasoning").click();

  expect(await thought.isVisible()).toBe(true);
});

test("a tool's input shows as it is written", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mountLive({ agent: { tools: { find: { inputSchema: { type: "object" } } } } });
    await write({
      tool_calls: [{ index: 0, id: "c", function: { name: "find", arguments: '{"city":"Os' } }],
    });
  });
  await shows(part(page, "tool"), "city: Os Preparing");

  await page.evaluate(() => write({ tool_calls: [{ index: 0, function: { arguments: "lo" } }] }));

  await shows(part(page, "tool"), "city: Oslo Preparing");
});

test("a reply is announced once, when it is finished, and without its Markdown", async () => {
  const page = await open();
  await page.evaluate(() => mountLive().then(() => write("It is **done**")));
  expect((await page.getByRole("status").textContent()).trim()).toBe("");
  expect(await page.getByRole("log").getAttribute("aria-live")).toBe("off");

  await page.evaluate(() => finish());

  await shows(page.getByRole("status"), "It is done");
});

test("each reply of a queue is announced, and nothing twice around a prompt", async () => {
  const page = await open();
  const heard = await page.evaluate(async () => {
    const pay = { inputSchema: { type: "object" }, needsApproval: true, execute: () => "paid" };
    const turns = [turn.text("One"), turn.toolCall("pay", {}, { text: "Two" }), turn.text("Three")];
    await mount(turns, { agent: { tools: { pay } } });
    const heard = [];
    const [status] = all("[role=status]");
    new MutationObserver(() => heard.push(status.textContent.trim())).observe(status, {
      childList: true,
    });
    await Promise.all([chat.sendMessage("First"), chat.sendMessage("Second")]);
    await chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true });
    await nextFrames();
    return heard;
  });

  expect(heard).toEqual(["One", "Two\nAllow pay to run?", "Three"]);
});
