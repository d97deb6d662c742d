import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { button, composer, eventually, part, shows, useElementPage } from "./page.js";

const open = useElementPage();
const rows = (page) => page.locator(".thread");

/** A chat with a thread for each prompt, the last of them on show. */
async function openThreads(prompts, features = []) {
  const page = await open();
  await page.evaluate(
    async ([prompts, features]) => {
      await mount(
        prompts.map(([, reply]) => turn.text(reply)),
        { features },
      );
      for (const [index, [prompt]] of prompts.entries()) {
        if (index > 0) await chat.newThread();
        await chat.sendMessage(prompt);
      }
    },
    [prompts, features],
  );
  return page;
}

const two = [
  ["Mills", "Try the Café by the wheel"],
  ["Weirs", "Mind the salmon"],
];

test("New chat on an empty chat makes no thread", async () => {
  const page = await openThreads(two);

  for (let times = 0; times < 3; times++) {
    await button(page, "New chat").click();
    await page.evaluate(() => chat.settled());
  }

  await shows(rows(page), "Untitled", "Weirs", "Mills");
});

test.each([
  ["Cancel", (page) => button(page, "Cancel").click()],
  ["Escape", (page) => page.keyboard.press("Escape")],
  ["a click elsewhere", (page) => composer(page).click()],
])("%s abandons a rename", async (_, abandon) => {
  const page = await openThreads(two);
  await button(page, "Rename Mills").press("Enter");
  await page.getByLabel("Title").fill("Other");

  await abandon(page);

  await shows(rows(page), "Weirs", "Mills");
});

test.each([360, 1280])("in a list of 60 at %i px, the current thread is in view", async (width) => {
  const page = await open();
  await page.setViewportSize({ width, height: 700 });
  const threads = Array.from({ length: 60 }, (_, index) => ({
    id: `${index}`,
    title: `T${index}`,
  }));
  await page.evaluate((threads) => mountState({ threads, threadId: "45" }), threads);

  if (width < 800) await button(page, "Chats · T45").click();

  await eventually(() =>
    button(page, "T45").evaluate((row) => {
      const { x, y } = row.getBoundingClientRect();
      return row.contains(row.getRootNode().elementFromPoint(x + 20, y + 10));
    }),
  ).toBe(true);
});

test("a server's older threads are offered while there are any", async () => {
  const page = await open();
  await page.evaluate(() => mountState({ threads: [{ id: "1" }], hasMoreThreads: true }));

  await button(page, "Show older chats").click();
  await page.evaluate(() => show({ threads: [{ id: "1" }, { id: "2" }], hasMoreThreads: false }));

  expect(await page.evaluate(() => calls)).toEqual([["loadMoreThreads"]]);
  await shows(button(page, "Show older chats"));
});

test("search finds titles and messages, whatever their case and accents", async () => {
  const page = await openThreads(two, ["search"]);
  const search = page.getByLabel("Search chats");

  await search.fill("WEIR");
  await shows(rows(page), "Weirs");
  await search.fill("wheel cafe");
  await shows(rows(page), "Mills");
  await search.fill("trout");
  await page.getByText("No chat matches").waitFor();
  await search.press("Escape");

  await shows(rows(page), "Weirs", "Mills");
});

test("search does not draw the list again for each thread that it reads", async () => {
  const many = Array.from({ length: 12 }, (_, at) => [`Mill ${at}`, at ? "Dry" : "Salmon"]);
  const page = await openThreads(many, ["search"]);
  await page.evaluate(() => {
    const element = document.querySelector("millrace-chat");
    // With the clock stopped, no drawing is due until every thread has been read.
    const now = performance.now();
    performance.now = () => now;
    globalThis.updates = 0;
    element.addController({ hostUpdated: () => globalThis.updates++ });
  });

  await page.getByLabel("Search chats").fill("salmon");

  await shows(rows(page), "Mill 0");
  expect(await page.evaluate(() => globalThis.updates)).toBeLessThan(many.length / 2);
});

test("an exported thread can be imported into a chat that has none, and a wrong file cannot", async ({
  task,
  skip,
}) => {
  skip(task.file.projectName === "firefox", "Its driver reports no downloads");
  const page = await openThreads(two, ["export"]);
  const downloading = page.waitForEvent("download");
  await button(page, "Export Mills").press("Enter");
  const download = await downloading;
  expect(download.suggestedFilename()).toBe("Mills.json");
  await page.evaluate(() => mount([], { features: ["import"] }));
  const choose = (buffer) =>
    part(page, "threads")
      .locator("[type=file]")
      .setInputFiles({ name: "a.json", mimeType: "application/json", buffer });

  await choose(Buffer.from("{}"));
  await shows(page.getByRole("alert"), "could not be imported");
  await choose(await readFile(await download.path()));

  await shows(part(page, "message"), "Mills", "Try the Café");
  await shows(page.getByRole("alert"));
});

test.each([
  [["drafts"], "", 0],
  [[], "About weirs", 1],
])("with the features %j, another thread's composer holds %j", async (features, text, files) => {
  const page = await openThreads(two, features);
  await composer(page).fill("About weirs");
  const file = { name: "weir.txt", mimeType: "text/plain", buffer: Buffer.from("a") };
  await page.locator("[type=file]").setInputFiles(file);
  await shows(part(page, "attachments"), "weir.txt");

  await button(page, "Mills").click();
  await shows(part(page, "user"), "Mills");
  expect(await composer(page).inputValue()).toBe(text);
  expect(await part(page, "attachments").count()).toBe(files);
  await button(page, "Weirs").click();
  await shows(part(page, "user"), "Weirs");

  expect(await composer(page).inputValue()).toBe("About weirs");
  await shows(part(page, "attachments"), "weir.txt");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

const mountStored = (page) =>
  page.evaluate(async () => {
    await mount([turn.text("Ok")], { chat: { storage: indexedDBStorage() } });
    await chat.settled();
  });

test("with a storage, a draft survives a reload, and goes with its thread", async () => {
  const page = await open();
  await mountStored(page);
  await page.evaluate(() => chat.sendMessage("Mills"));
  await composer(page).fill("Half a thought");

  await page.reload();
  await mountStored(page);

  expect(await composer(page).inputValue()).toBe("Half a thought");
  await page.evaluate(() => chat.deleteThread(chat.getState().threadId));
  await eventually(() => composer(page).inputValue()).toBe("");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

test("a thread that another tab deletes leaves a line, and what was being typed", async () => {
  const page = await open();
  await mountStored(page);
  await page.evaluate(() => chat.sendMessage("Mills"));
  await composer(page).fill("Half a thought");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await mountStored(other);

  await other.evaluate(() => chat.deleteThread(chat.getState().threadId));

  await shows(part(page, "notices"), "deleted in another tab");
  await shows(part(page, "message"));
  expect(await composer(page).inputValue()).toBe("Half a thought");
  await shows(part(other, "notices"));
});
