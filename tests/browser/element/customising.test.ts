import { createAgent } from "millrace";
import { createHandler } from "millrace/server";
// The page has its own `mockModel` and `turn`, which an import of those names would hide.
import * as testing from "millrace/testing";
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
import { fullState } from "./states.js";

const open = useElementPage();
const data = (name, data) => ({ type: `data-${name}`, data });

test("a data part is drawn by its renderer, and one without can be hidden", async () => {
  const page = await open();
  const messages = [assistant([data("order", { id: 7 }), data("trace", { hops: 3 })])];
  await page.evaluate((messages) => {
    return mountState({ messages }, { dataRenderers: { order: ({ data }) => `Order ${data.id}` } });
  }, messages);
  await shows(part(page, "data"), "Order 7", "hops: 3");

  await page.evaluate(() => element.setAttribute("hide-data", ""));

  await shows(part(page, "data"), "Order 7");
});

test("a tool's title replaces its name, and a renderer its approval", async () => {
  const page = await open();
  await page.evaluate(() => {
    const pay = { inputSchema: { type: "object" }, needsApproval: true, execute: () => "paid" };
    const turns = [turn.toolCall("pay", { sum: 5 }), turn.text("Ok")];
    return mount(turns, { agent: { tools: { pay } }, toolTitles: { pay: "Payment" } });
  });
  await say(page, "Go");
  await shows(part(page, "approval"), "Allow Payment to run?");
  await shows(part(page, "tool").locator("summary"), "Payment Needs approval");

  await page.evaluate(() => {
    const pay = ({ id, input }, chat) =>
      Object.assign(document.createElement("button"), {
        textContent: `Pay €${input.sum}`,
        onclick: () => chat.addToolApprovalResponse({ id, approved: true }),
      });
    element.approvalRenderers = { pay };
  });
  await button(page, "Pay €5").click();

  await shows(part(page, "tool"), "Done");
});

test.each([
  [[], 0],
  [["always"], 1],
])("behind a handler with allow: %j, Always allow shows %i times", async (allow, count) => {
  const pay = { inputSchema: { type: "object" }, needsApproval: true, execute: () => "paid" };
  const fetch = testing.mockModel([testing.turn.toolCall("pay")], { strict: true });
  const agent = createAgent({ model: "m", baseURL: "/v1", fetch, tools: { pay } });
  const secret = "a secret that is long enough to sign with";
  const page = await open({
    backend: createHandler(agent, { secret, authorize: () => "user", allow }),
  });
  await page.evaluate(() =>
    mount([], { chat: { agent: connect({ protocol: "millrace", url: "/chat" }) } }),
  );

  await say(page, "Pay");
  await button(page, "Approve").waitFor();

  expect(await button(page, "Always allow").count()).toBe(count);
});

test("a message's actions have a slot, filled by a child or by a renderer", async () => {
  const page = await open();
  const messages = [user("Hi"), assistant([{ type: "text", text: "Hello" }])];
  await page.evaluate(async (messages) => {
    await mountState({ messages }, { messageActions: ({ role }) => `Report ${role}` });
    element.innerHTML = `<button slot="actions:a">Share</button>`;
  }, messages);

  await page.getByText("Report user").waitFor();
  await button(page, "Share").waitFor();
  expect(await part(page, "assistant").innerText()).not.toContain("Report");
});

test("starters and follow-ups send their prompt, and only the last reply has follow-ups", async () => {
  const page = await open();
  await page.evaluate(() => {
    const followUps = ["And returns?", { label: "Sizes", prompt: "Which sizes?" }, 7, null];
    const hooks = {
      afterStep: ({ emit, messages }) => messages.length < 3 && emit("suggestions", followUps),
    };
    const starters = [{ label: "Delivery", prompt: "How long is delivery?" }];
    const turns = [turn.text("Two days"), turn.text("All")];
    return mount(turns, { agent: { hooks }, starters, features: ["suggestions"] });
  });

  await button(page, "Delivery").dblclick();
  await shows(part(page, "suggestion"), "And returns?", "Sizes");
  await shows(part(page, "data"));
  await button(page, "Sizes").click();

  await shows(part(page, "message"), "How long is delivery?", "Two days", "Which sizes?", "All");
  await shows(part(page, "suggestion"));
});

test("a thumb rates a reply, and a second press takes that back", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.text("Ok")], { features: ["ratings"] }));
  await say(page, "Go");
  const rating = () => page.evaluate(() => chat.getState().messages[1].metadata.millrace.rating);

  for (const [name, expected] of [
    ["Good reply", "up"],
    ["Bad reply", "down"],
    ["Bad reply", undefined],
  ]) {
    await button(page, name).click();
    await eventually(rating).toBe(expected);
    await eventually(() => button(page, name).getAttribute("aria-pressed")).toBe(`${!!expected}`);
  }
});

test("times are noted only where they are shown, and a message that had none gets none", async () => {
  const page = await open();
  await page.clock.setFixedTime(new Date(2026, 4, 6, 14, 5));
  const metadata = { createdAt: new Date(2026, 0, 2, 9, 30).toISOString() };
  await page.evaluate(
    async (messages) => {
      await mount([turn.text("One"), turn.text("Two")], { chat: { messages }, lang: "en-GB" });
      await chat.sendMessage("Untimed");
      element.features = ["times"];
      await chat.sendMessage("Timed");
    },
    [{ ...user("Old"), metadata }],
  );

  await shows(part(page, "time"), "2 Jan 2026, 09:30", "14:05", "14:05");
  expect(await page.evaluate(() => chat.getState().messages[1].metadata)).toBeUndefined();
});

test("until it is asked, it offers none of the features", async () => {
  const page = await open();
  const metadata = { millrace: { createdAt: 1 } };
  const messages = [user("Hi"), assistant([data("suggestions", ["More"])], { metadata })];

  await page.evaluate((state) => mountState(state), { messages, threads: fullState.threads });

  await shows(part(page, "data"), "More");
  for (const name of ["suggestion", "rate", "time", "search", "export", "import"])
    expect(await part(page, name).count()).toBe(0);
});

test.each([
  ["de-AT", "Senden"],
  ["fr", "Envoyer"],
  ["es_MX", "Enviar"],
  ["JA", "送信"],
  ["zh-Hans", "发送"],
  ["not a language", "Send"],
])("with lang=%j, the composer first shows with %j", async (lang, send) => {
  const page = await open();

  const first = await page.evaluate(async (lang) => {
    await mount([], { lang });
    while (all("[part~=send]").length === 0) await new Promise((next) => setTimeout(next));
    return all("[part~=send]")[0].ariaLabel;
  }, lang);

  expect(first).toBe(send);
});

test("it follows its own lang and not the page's, and labels win", async () => {
  const page = await open();
  await page.evaluate(() => {
    document.documentElement.lang = "fr";
    return mount([], { labels: { attach: "Add" } });
  });
  await composer(page).fill("Kept");

  await page.evaluate(() => (element.lang = "de"));

  expect(await page.getByRole("textbox", { name: "Nachricht" }).inputValue()).toBe("Kept");
  await button(page, "Add").waitFor();
});

test("an error is worded by its code, with the server's words one click away", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.error(500, { message: "Shard 7 melted" })]));
  await say(page, "Go");
  const alert = page.getByRole("alert");
  await shows(alert, "The service has a problem");
  expect(await alert.innerText()).not.toContain("melted");

  await alert.getByText("Details").click();

  expect(await alert.innerText()).toContain("Shard 7 melted");
});
