import { expect, test } from "vitest";
import { button, part, say, shows, useElementPage } from "./page.js";

const open = useElementPage();

async function askedToMail({ isStored = false } = {}) {
  const page = await open();
  await page.evaluate((isStored) => {
    const properties = { to: { type: "string", pattern: "@" }, copies: { type: "integer" } };
    const inputSchema = {
      type: "object",
      properties: { ...properties, urgent: { type: "boolean" } },
    };
    const execute = (input) => void (globalThis.mailed = input);
    const input = { to: "a@b.test", copies: 1, body: "Hello,\nworld", tags: ["x"], note: "" };
    const tools = { mail: { inputSchema, needsApproval: true, execute } };
    const chat = isStored ? { storage: indexedDBStorage() } : {};
    return mount([turn.toolCall("mail", input), turn.text("Sent")], { agent: { tools }, chat });
  }, isStored);
  await say(page, "Mail");
  const edit = () => part(page, "approval").getByRole("button", { name: "Edit" }).click();
  await edit();
  return { page, edit, field: (name) => part(page, "approval").getByLabel(name) };
}

async function mailedAfterApproval(page) {
  await button(page, "Approve").click();
  await shows(part(page, "markdown"), "Sent");
  return page.evaluate(() => globalThis.mailed);
}

test("a correction changes the fields that were edited, and no others", async () => {
  const { page, field } = await askedToMail();
  // Firefox's driver would add to the number that is there.
  await field("copies").press("Control+a");
  await field("copies").press("3");
  await field("tags").fill('["y", "z"]');
  expect(await mailedAfterApproval(page)).toEqual({
    to: "a@b.test",
    copies: 3,
    body: "Hello,\nworld",
    tags: ["y", "z"],
    note: "",
  });
});

test.each(["a call", "a call with an approver", "a sub-agent's call"])(
  "the card of %s shows its input as corrected",
  async (kind) => {
    const page = await open();
    await page.evaluate((kind) => {
      const inputSchema = { type: "object", properties: { sum: { type: "integer" } } };
      const asks = kind.includes("approver") ? { approver: "supervisor" } : { needsApproval: true };
      let tools = { refund: { inputSchema, ...asks, execute: () => "Paid" } };
      let call = turn.toolCall("refund", { sum: 100 });
      if (kind.includes("sub-agent")) {
        const agent = agentOn(mockModel([call, turn.text("Reported")]), { tools });
        tools = { help: subagent({ agent, description: "" }) };
        call = turn.toolCall("help", { task: "Pay" });
      }
      return mount([call, turn.text("Over"), turn.text("Over")], { agent: { tools } });
    }, kind);
    await say(page, "Refund");
    const card = part(page, "tool")
      .locator("summary")
      .filter({ hasText: /^\s*refund/ });
    await shows(card, "sum: 100");
    const mark = page.getByText("The input was corrected during approval.");
    expect(await mark.count()).toBe(0);
    await page.waitForFunction(() => chat.getState().pending.length > 0);
    await page.evaluate(() => {
      const [{ id }] = chat.getState().pending;
      return chat.addToolApprovalResponse({ id, approved: true, input: { sum: 40 } });
    });
    await shows(card, "sum: 40");
    if (!kind.includes("sub-agent")) await mark.waitFor();
  },
);

test("an invalid correction says why, and one that is put away is not sent", async () => {
  const { page, edit, field } = await askedToMail();
  await field(/^to/).fill("nobody");
  await button(page, "Approve").click();
  await shows(part(page, "approval").getByRole("alert"), "Invalid input");

  await edit();
  await field("copies").fill("3");
  await edit();
  await shows(part(page, "approval"), '"copies": 1');
  expect(await mailedAfterApproval(page)).toMatchObject({ to: "a@b.test", copies: 1 });
});

test("a plan is Markdown while it waits, and afterwards", async () => {
  const page = await open();
  await page.evaluate(() => {
    const turns = [turn.toolCall("submit", { plan: "1. **Dig**" }), turn.text("Digging")];
    return mount(turns, { agent: { tools: { submit: plan() } } });
  });
  await say(page, "Plan");
  await shows(part(page, "approval").locator("li strong"), "Dig");
  expect(await button(page, "Always allow").count()).toBe(0);
  await button(page, "Approve").click();
  await shows(part(page, "tool").locator("li strong"), "Dig");
});

test("a correction is still there after a look at another thread", async () => {
  const { page, field } = await askedToMail({ isStored: true });
  await field("to").fill("c@d.test");
  await page.evaluate(async () => {
    const { threadId } = chat.getState();
    await chat.newThread();
    await nextFrames();
    await chat.switchThread(threadId);
  });

  await expect.poll(() => field("to").inputValue()).toBe("c@d.test");
  expect(await mailedAfterApproval(page)).toMatchObject({ to: "c@d.test", copies: 1 });
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("c@d.test");
});
