// What a person at the keyboard, or with a phone, expects to happen.

import { expect, test } from "vitest";
import {
  assistant,
  button,
  composer,
  eventually,
  part,
  say,
  shows,
  useElementPage,
  user,
} from "./page.js";

const open = useElementPage();
const statusOf = (page) => page.evaluate(() => chat.getState().status);
const focused = (page) =>
  page.evaluate(() => element.shadowRoot.activeElement?.getAttribute("part"));
const scrollTop = (page) => part(page, "log").evaluate((log) => log.scrollTop);

test("a silent server is mentioned after ten seconds, and a running tool is not", async () => {
  const page = await open();
  await page.clock.install();
  await page.evaluate(() => {
    const execute = () => new Promise((resolve) => (window.finishTool = resolve));
    const tools = { slow: { inputSchema: { type: "object" }, execute } };
    return mount([turn.toolCall("slow"), turn.hold()], { agent: { tools } });
  });
  await say(page, "Go");
  await eventually(() => page.evaluate(() => "finishTool" in window)).toBe(true);
  await page.clock.fastForward(20_000);
  await shows(part(page, "status"), "Working");

  await page.evaluate(() => finishTool("done"));
  await eventually(() => page.evaluate(() => model.requests.length)).toBe(2);
  await shows(part(page, "status"), "Working");
  await page.clock.fastForward(10_000);

  await shows(part(page, "status"), "Still waiting for the server");
  await shows(page.getByRole("status"), "Still waiting for the server");
});

test("each retry is shown, with its wait and its cause", async () => {
  const page = await open();
  await page.clock.install();
  await page.evaluate(() => {
    const answer = mockModel([turn.text("At last")], { strict: true });
    const error = { message: "Slow down" };
    let asked = 0;
    const refusal = () =>
      Response.json({ error }, { status: 429, headers: { "retry-after": "50" } });
    const fetch = async (...request) => (++asked > 2 ? answer(...request) : refusal());
    return mount([], { agent: { fetch, retry: {} } });
  });
  await say(page, "Go");

  for (const attempt of [1, 2]) {
    await eventually(() => part(page, "status").textContent()).toMatch(
      new RegExp(
        `Trying again in \\d+ s \\(retry ${attempt} of 2\\).*too many requests.*Slow down`,
        "s",
      ),
    );
    await page.clock.fastForward(50_000);
  }

  await shows(part(page, "assistant"), "At last");
  await shows(part(page, "status"));
});

test("a double click on Send sends once, and stops nothing", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.hold("Half")]));
  await composer(page).fill("Go");

  await button(page, "Send").dblclick();

  await shows(part(page, "message"), "Go", "Half");
  expect([await statusOf(page), await focused(page)]).toEqual(["streaming", "input"]);
});

test("on a phone, Enter breaks the line, and a second tap on Send stops nothing", async ({
  task,
  skip,
}) => {
  skip(task.file.projectName === "firefox", "Its driver cannot play a touch screen");
  const page = await open({ isPhone: true });
  await page.evaluate(() => mount([turn.hold("Half")]));
  await say(page, "One");
  expect(await composer(page).inputValue()).toBe("One\n");
  expect(await composer(page).getAttribute("enterkeyhint")).toBe("enter");
  const { x, y } = await button(page, "Send").boundingBox();

  await page.touchscreen.tap(x + 20, y + 20);
  await shows(part(page, "message"), "One", "Half");
  await page.touchscreen.tap(x + 20, y + 20);

  expect(await statusOf(page)).toBe("streaming");
  await button(page, "Stop").tap();
  await shows(part(page, "incomplete"), "Stopped");
});

test.each([
  [false, "Blue"],
  [true, ["Blue"]],
])("text in the composer answers a question (multiSelect: %s)", async (multiSelect, output) => {
  const page = await open();
  await page.evaluate((multiSelect) => {
    const turns = [turn.toolCall("ask", { question: "Colour?", multiSelect }), turn.text("Thanks")];
    return mount(turns, { agent: { tools: { ask: askUser() } } });
  }, multiSelect);
  await say(page, "Go");
  await part(page, "question").waitFor();

  await say(page, "Blue");

  await shows(part(page, "message"), "Go", "Thanks");
  expect(await page.evaluate(() => chat.getState().messages[1].parts)).toContainEqual(
    expect.objectContaining({ state: "output-available", output }),
  );
});

test("an empty reply says so", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.text("")]));

  await say(page, "Go");

  await shows(part(page, "incomplete"), "The reply was empty");
});

test("a compaction leaves a line", async () => {
  const page = await open();
  const long = "word ".repeat(400);
  const messages = [0, 1, 2].flatMap((index) => [
    user(long, `u${index}`),
    assistant([{ type: "text", text: long }], { id: `a${index}` }),
  ]);
  await page.evaluate((messages) => {
    const agent = { compaction: { contextWindow: 2000, keepRecent: 1 } };
    return mount([turn.text("A summary"), turn.text("Ok")], { agent, chat: { messages } });
  }, messages);

  await say(page, "Go");

  await shows(part(page, "compaction"), "Earlier messages were summarised");
});

test.each([
  ["points at it", (page) => part(page, "reasoning").hover()],
  ["has scrolled up", (page) => part(page, "log").evaluate((log) => (log.scrollTop = 100))],
])("reasoning stays open as the answer starts, if the reader %s", async (_, read) => {
  const page = await open();
  await page.evaluate(() =>
    mountLive().then(() => write({ reasoning_content: "Hm\n\n".repeat(60) })),
  );
  await read(page);
  await page.evaluate(() => nextFrames());

  await page.evaluate(() => write("Answer").then(() => finish()));

  expect(await part(page, "reasoning").evaluate((details) => details.open)).toBe(true);
});

test("switching to a longer version leaves the view where it is", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mount([turn.text("Long\n\n".repeat(80)), turn.text("Short")]);
    await chat.sendMessage("Go");
    await chat.regenerate();
    await nextFrames();
  });

  await button(page, "Previous version").click();
  await shows(part(page, "assistant"), "Long");
  await page.evaluate(() => nextFrames());

  expect(await scrollTop(page)).toBe(0);
  await button(page, "Go to the latest message").waitFor();
});

test.each([
  ["in the conversation", (page) => part(page, "log").focus()],
  ["nowhere", (page) => composer(page).blur()],
])("Escape stops a reply with the focus %s", async (_, moveFocus) => {
  const page = await open();
  await page.evaluate(() => mount([turn.hold("Half")]));
  await say(page, "Go");
  await shows(part(page, "assistant"), "Half");
  await moveFocus(page);

  await page.keyboard.press("Escape");

  await shows(part(page, "incomplete"), "Stopped");
});

test("Escape that cancels an edit stops nothing, and Stop hands on the focus as it goes", async () => {
  const page = await open();
  await page.evaluate(() => mountLive().then(() => write("Half")));
  await button(page, "Edit").press("Enter");
  await page.getByLabel("Edit message").press("Escape");
  await shows(part(page, "editor"));
  expect(await statusOf(page)).toBe("streaming");

  await button(page, "Stop").focus();
  await page.evaluate(() => finish());

  expect(await focused(page)).toBe("input");
});
