// The element on threads that a handler keeps.

import { createAgent } from "millrace";
import { createHandler, memoryStore } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { expect, test } from "vitest";
import { secret } from "../../support/handler.js";
import { button, composer, eventually, part, say, shows, useElementPage } from "./page.js";

const open = useElementPage();

async function join(page) {
  await page.evaluate(async () => {
    const agent = connect({ protocol: "millrace", url: "/chat", threads: "server" });
    await mount([], { chat: { agent } });
  });
  await eventually(() => page.evaluate(() => chat.getState().loading)).toBe(false);
  return page;
}
const reload = async (page) => (await page.reload(), join(page));

async function openDevice(turns) {
  const tools = {
    pay: { inputSchema: { type: "object" }, needsApproval: true, execute: () => "Paid" },
    refund: { inputSchema: { type: "object" }, approver: "supervisor", execute: () => "Refunded" },
  };
  const fetch = mockModel(turns);
  const agent = createAgent({
    model: "test",
    baseURL: "http://model.test/v1",
    fetch,
    tools,
    retry: false,
  });
  const site = { user: "ann", refusesPosts: false };
  const handler = createHandler(agent, {
    secret,
    store: memoryStore(),
    authorize: () => site.user,
    onError() {},
  });
  const backend = async (request) => {
    const { op } = await request.clone().json();
    const isRefused = site.refusesPosts && !/^(watch|list|read|hello)$/.test(op);
    return isRefused ? new Response(null, { status: 503 }) : handler(request);
  };
  return { page: await join(await open({ backend })), site, backend };
}

test("the draft of an empty thread survives a reload, and is not shown to the next user", async () => {
  const { page, site } = await openDevice([]);
  await composer(page).fill("My first question");
  const holds = (text) => eventually(() => composer(page).inputValue()).toBe(text);

  await reload(page);
  await holds("My first question");
  site.user = "bob";
  await reload(page);
  await holds("");
  site.user = "ann";
  await reload(page);

  await holds("My first question");
});

test("a failed turn keeps its Retry through a reload, and what was queued is then sent in order", async () => {
  let fail;
  const failing = new Promise((resolve) => (fail = resolve));
  const replies = [failing, turn.text("One"), turn.text("Two"), turn.text("Three")];
  const { page } = await openDevice(() => replies.shift());
  await say(page, "First");
  await button(page, "Stop").waitFor();
  await say(page, "Second");
  await shows(part(page, "queue"), "Queued Second");
  fail(turn.error(401));
  await shows(part(page, "error"), "not set up correctly");

  await reload(page);
  await shows(part(page, "error"), "not set up correctly");
  await button(page, "Retry").click();
  await say(page, "Third");

  await shows(part(page, "message"), "First", "One", "Second", "Two", "Third", "Three");
});

test("a message that the server has yet to take says so, and goes by itself", async () => {
  const { page, site } = await openDevice([turn.text("Ok")]);
  site.refusesPosts = true;

  await say(page, "Hello");
  await part(page, "unsent").getByText("Hello").waitFor();
  site.refusesPosts = false;

  await shows(part(page, "message"), "Hello", "Ok");
  await shows(part(page, "unsent"));
});

test("the loser of a race to approve is told", async () => {
  const { page, backend } = await openDevice([turn.toolCall("pay"), turn.text("Not paid")]);
  await say(page, "Pay");
  await part(page, "approval").waitFor();
  const slow = { isDown: false };
  const other = await join(
    await open({
      backend: (request) => (slow.isDown ? new Response(null, { status: 503 }) : backend(request)),
    }),
  );
  await part(other, "approval").waitFor();

  slow.isDown = true;
  await button(other, "Approve").click();
  await button(page, "Deny").click();
  await shows(part(page, "markdown"), "Not paid");
  slow.isDown = false;

  await shows(part(other, "markdown"), "Not paid");
  await part(other, "notices").waitFor();
  expect(await part(other, "notices").textContent()).toMatch(/answered/);
});

test("a page that may only read follows the thread, and offers nothing that would change it", async () => {
  const { page, site } = await openDevice([
    turn.text("Hi"),
    turn.text("Hello"),
    turn.toolCall("pay"),
  ]);
  await say(page, "Good day");
  await button(page, "Regenerate").click();
  await shows(part(page, "markdown"), "Hello");
  await say(page, "Pay");
  await button(page, "Approve").waitFor();

  site.user = { userId: "ann", readOnly: true };
  await reload(page);
  await page.evaluate(() => void (element.features = ["ratings", "export"]));

  await shows(part(page, "read-only"), "but not change it");
  await shows(part(page, "approval"), "Allow pay to run?");
  const controls = page.locator("button, input, textarea, select");
  const names = await controls.evaluateAll((all) =>
    all.map((it) => it.ariaLabel ?? it.textContent.trim()),
  );
  expect([...new Set(names)].sort()).toEqual([
    "Chats · Good day",
    "Copy",
    "Export Good day",
    "Go to the latest message",
    "Good day",
  ]);
});

test("only the approver's page has buttons for a call that waits for a role", async () => {
  const { page, site } = await openDevice([
    turn.toolCall("refund"),
    turn.text("Asked"),
    turn.text("It is done"),
  ]);
  await say(page, "Refund");
  await shows(part(page, "approval"), "waiting for approval from: supervisor");
  expect(await button(page, "Approve").count()).toBe(0);

  site.user = { userId: "ann", author: { id: "staff", role: "supervisor" } };
  await reload(page);
  await shows(part(page, "approval"), "Allow refund to run?");
  expect(await button(page, "Always allow").count()).toBe(0);
  await button(page, "Approve").click();
  await shows(part(page, "markdown").last(), "It is done");
});
