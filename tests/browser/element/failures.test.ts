import { createAgent } from "millrace";
import { createHandler } from "millrace/server";
import { mockModel, turn as scripted } from "millrace/testing";
import { expect, test } from "vitest";
import { secret } from "../../support/handler.js";
import { button, part, say, shows, useElementPage } from "./page.js";

const open = useElementPage();
const refusing = (status, message) => mockModel(() => scripted.error(status, { message }));
const SETUP = "not set up correctly";

test.each([
  ["the model refuses the shop's key", refusing(401, "Bad token"), true, SETUP],
  ["the model has no tools", refusing(400, "gemma does not support tools"), true, SETUP],
  ["the model is gone", () => Promise.reject(new TypeError("Down")), true, "cannot be reached"],
  ["the message is refused", refusing(400, "Against our content policy"), true, "Try changing it"],
  ["the shopper is signed out", refusing(500, "Unreached"), false, "not signed in"],
])(
  "behind a handler, when %s, the words say whose trouble it is",
  async (_, fetch, isIn, words) => {
    const agent = createAgent({
      model: "test",
      baseURL: "http://model.test/v1",
      fetch,
      retry: false,
    });
    const backend = createHandler(agent, { secret, authorize: () => isIn && "user", onError() {} });
    const page = await open({ backend });
    await page.evaluate(() =>
      mount([], { chat: { agent: connect({ protocol: "millrace", url: "/chat" }) } }),
    );

    await say(page, "Hi");

    await shows(part(page, "error"), words);
  },
);

test("a wrong model's name does not blame the message", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.error(400, { message: "Invalid model name: gtp" })]));

  await say(page, "Hi");

  await shows(part(page, "error"), SETUP);
});

test("after ten silent seconds, Retry asks again", async () => {
  const page = await open();
  await page.clock.install();
  await page.evaluate(() => mount([turn.hold("Half"), turn.text("Whole")]));
  await say(page, "Hi");
  await shows(part(page, "assistant"), "Half");
  await shows(button(page, "Retry"));

  await page.clock.fastForward(11_000);
  await button(page, "Retry").click();

  await shows(part(page, "markdown"), "Whole");
});

test("a failed reply keeps its Retry through a reload, which uses the tool's result", async () => {
  const page = await open();
  const mountStored = (isFirst) =>
    page.evaluate(async (isFirst) => {
      window.runs = 0;
      const tools = { pay: { inputSchema: { type: "object" }, execute: () => `Paid ${++runs}` } };
      const turns = isFirst ? [turn.toolCall("pay"), turn.error(500)] : [turn.text("Done")];
      await mount(turns, { agent: { tools }, chat: { storage: indexedDBStorage() } });
      if (isFirst) await chat.sendMessage("Pay");
      await chat.settled();
    }, isFirst);
  await mountStored(true);

  await page.reload();
  await mountStored(false);
  await button(page, "Retry").click();

  await shows(part(page, "markdown"), "Done");
  expect(await page.evaluate(() => [runs, model.requests[0].body.messages.at(-1).content])).toEqual(
    [0, "Paid 1"],
  );
});
