import { createHandler } from "millrace/server";
import { expect, test } from "vitest";
import { setUp } from "../../support/agent.js";
import { secret } from "../../support/handler.js";
import { button, composer, eventually, part, say, shows, useElementPage, user } from "./page.js";

const open = useElementPage();
const holds = (page, text) => eventually(() => composer(page).inputValue()).toBe(text);
const stored = (page) =>
  page.evaluate(() =>
    Object.entries(localStorage).flatMap(([key, text]) => (key.includes("draft") ? text : [])),
  );

async function mountStored(page) {
  await page.evaluate(async () => {
    await mount([turn.text("Ok"), turn.text("Ok")], { chat: { storage: indexedDBStorage() } });
    await chat.settled();
  });
  return page;
}
const reload = async (page) => (await page.reload(), mountStored(page));
async function anotherTab(page) {
  const other = await page.context().newPage();
  await other.goto(page.url());
  return mountStored(other);
}

test("the draft of a thread with no message survives a reload, and comes back with New chat", async () => {
  const page = await mountStored(await open());
  await say(page, "Mills");
  await shows(part(page, "assistant"), "Ok");
  await button(page, "New chat").click();
  await shows(part(page, "message"));
  await composer(page).fill("About weirs");

  await holds(await reload(page), "About weirs");
  await button(page, "Mills").click();
  await holds(page, "");
  await button(page, "New chat").click();

  await holds(page, "About weirs");
});

test("a draft in an empty chat stays in the field through an import", async () => {
  const page = await mountStored(await open());
  await composer(page).fill("About weirs");

  const messages = [{ ...user("Imported"), parentId: "" }];
  const json = JSON.stringify({ format: "millrace.thread", version: 1, messages });
  await page.evaluate((json) => chat.importThread(json), json);

  await shows(part(page, "message"), "Imported");
  await holds(page, "About weirs");
  await holds(await reload(page), "About weirs");
  expect(await stored(page)).toEqual(["About weirs"]);
});

test.each(["before", "after"])(
  "a draft is kept while a tab that opened %s it was typed sends something else",
  async (when) => {
    const page = await mountStored(await open());
    await page.evaluate(() => chat.sendMessage("Mills"));
    const early = when === "before" && (await anotherTab(page));
    await composer(page).fill("Half a thought");
    const other = early || (await anotherTab(page));

    await say(other, "Weirs");

    await shows(part(page, "user"), "Mills", "Weirs");
    await eventually(() => stored(page)).toEqual(["Half a thought"]);
    await holds(await reload(page), "Half a thought");
  },
);

test.each(["writer", "reader", "reader, with more words"])(
  "a draft that two tabs show does not come back once its %s has sent it",
  async (sender) => {
    const page = await mountStored(await open());
    await composer(page).fill("Weirs");
    const other = await anotherTab(page);
    await holds(other, "Weirs");
    if (sender.endsWith("words")) {
      await composer(other).fill("Weirs and mills");
      await eventually(async () => (await stored(other)).length).toBe(2);
    }

    await composer(sender === "writer" ? page : other).press("Enter");

    for (const tab of [page, other]) {
      await shows(part(tab, "user"), "Weirs");
      await holds(tab, "");
    }
    await eventually(() => stored(page)).toEqual([]);
  },
);

test("a draft is neither shown to nor stored for another user", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mountState({ threadId: "t" });
    const runtime = { options: {}, port: { openThreads() {} }, isPerUser: true, backend: {} };
    chat[Symbol.for("millrace.chat")] = runtime;
    window.become = (user) => ((runtime.backend.user = user), show({}));
  });
  await composer(page).fill("Ann's");
  expect(await stored(page)).toEqual([]);
  await page.evaluate(() => become("ann"));
  expect(await stored(page)).toEqual(["Ann's"]);

  for (const next of [undefined, "bob"]) {
    await page.evaluate((next) => become(next), next);
    await holds(page, "");
  }

  await page.evaluate(() => become("ann"));
  await holds(page, "Ann's");
  expect(await stored(page)).toEqual(["Ann's"]);
});

const attach = (page, name) =>
  page
    .locator("input[type=file]")
    .setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from("Order 1234") });
const keptFiles = (page) =>
  page.evaluate(async () => {
    const result = (request) =>
      new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    if (!(await indexedDB.databases()).some(({ name }) => name === "millrace-drafts")) return 0;
    const database = await result(indexedDB.open("millrace-drafts"));
    const count = await result(database.transaction("files").objectStore("files").count());
    database.close();
    return count;
  });

test("a draft's file survives a reload, and leaves every tab and the browser once it is sent", async () => {
  const page = await mountStored(await open());
  await attach(page, "order.txt");
  await eventually(() => keptFiles(page)).toBe(1);
  const other = await anotherTab(page);
  await shows(part(other, "attachments"), "order.txt");

  await say(await reload(page), "Where is it?");

  await shows(part(page, "assistant"), "Ok");
  expect(await page.evaluate(() => JSON.stringify(model.requests[0].body))).toContain("Order 1234");
  await shows(part(other, "attachments"));
  await eventually(() => keptFiles(page)).toBe(0);
  await shows(part(await reload(page), "attachments"));
});

test("a deleted thread takes its draft's file along", async () => {
  const page = await mountStored(await open());
  await say(page, "Mills");
  await shows(part(page, "assistant"), "Ok");
  await attach(page, "order.txt");
  await eventually(() => keptFiles(page)).toBe(1);

  await page.evaluate(() => chat.deleteThread(chat.getState().threadId));

  await eventually(() => keptFiles(page)).toBe(0);
});

test("a draft's file that the browser did not keep is named, and the text waits for it", async () => {
  const page = await mountStored(await open());
  await attach(page, "order.txt");
  await eventually(() => keptFiles(page)).toBe(1);
  await page.evaluate(
    () => new Promise((done) => (indexedDB.deleteDatabase("millrace-drafts").onsuccess = done)),
  );

  await say(await reload(page), "Where is it?");

  await shows(part(page, "file-problem"), "order.txt could not be read");
  await holds(page, "Where is it?");
  expect(await page.evaluate(() => model.requests)).toEqual([]);
});

test("what is sent and typed while the chat loads comes back after a reload, until it is stored", async () => {
  const page = await open();
  const mountLoading = () =>
    page.evaluate(() => {
      const storage = indexedDBStorage();
      const gate = new Promise((resolve) => (window.finishLoading = resolve));
      const list = (id) => gate.then(() => storage.list(id));
      return mount([turn.text("Ok")], { chat: { storage: { ...storage, list } } });
    });
  await mountLoading();
  await say(page, "Mills");
  await composer(page).fill("Weirs");

  await page.reload();
  await mountLoading();
  await say(page, "Locks");
  await page.evaluate(() => (finishLoading(), chat.settled()));

  await holds(page, "Mills\nWeirs");
  await shows(part(page, "message"), "Locks", "Ok");
  await holds(await reload(page), "Mills\nWeirs");
});

test.each([
  ["ann", "Where is my order?"],
  ["bob", ""],
])("after ann has written while her handler was down, %s finds %j", async (next, text) => {
  const site = { user: "ann", isDown: false };
  const handler = createHandler(setUp([]).agent, {
    secret,
    authorize: () => site.user,
  });
  const page = await open({
    backend: (request) => (site.isDown ? new Response(null, { status: 503 }) : handler(request)),
  });
  const visit = async (changes) => {
    Object.assign(site, changes);
    await page.reload();
    await page.evaluate(async () => {
      const agent = connect({ protocol: "millrace", url: "/chat" });
      await mount([], { chat: { agent, storage: indexedDBStorage() } });
      await chat.settled();
      await nextFrames();
    });
  };
  await visit({});
  await visit({ isDown: true });
  await say(page, "Where is my order?");
  await part(page, "error").waitFor();

  await visit({ user: next });
  expect(await composer(page).inputValue()).toBe("");
  await visit({ isDown: false });

  expect(await composer(page).inputValue()).toBe(text);
});

test("a chat that stores nothing writes nothing to the browser", async () => {
  const page = await open();
  await page.evaluate(() => mount([], { features: ["drafts"] }));
  await attach(page, "order.txt");
  await composer(page).fill("Private");
  await page.locator("[data-status=ready]").waitFor();

  expect(await page.evaluate(() => [localStorage.length, sessionStorage.length])).toEqual([0, 0]);
});

test("what a server has yet to take is listed, and what it refused has its text and reason", async () => {
  const page = await open();
  const [sent, queued, waiting, refused] = ["Sent", "Next", "Later", "Lost"].map((text) =>
    user(text, text),
  );
  const refusal = { code: "forbidden", message: "Read only", retryable: false };
  const unsent = [
    { id: "1", type: "message", message: sent },
    { id: "2", type: "stop" },
    { id: "3", type: "message", message: waiting },
    { id: "4", type: "message", message: refused, refusal },
  ];
  await page.evaluate((fields) => mountState(fields), {
    messages: [sent],
    queue: [queued, waiting, refused],
    unsent,
  });

  await part(page, "unsent").first().waitFor();
  await shows(
    page.locator(".queue li"),
    "Not sent yet Sent",
    "Not sent yet Stop",
    "Queued Next",
    "Not sent yet Later",
    "Could not be sent Lost You do not have permission to do this. Details Read only",
  );
  await button(part(page, "refused"), "Retry").click();
  expect(await page.evaluate(() => calls)).toEqual([["sendQueued", "Lost"]]);
});
