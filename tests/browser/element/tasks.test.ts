import { expect, test } from "vitest";
import { button, part, say, shows, useElementPage } from "./page.js";

const open = useElementPage();

test("a task's row tells it from its twin, and its card says what became of it", async () => {
  const page = await open();
  await page.evaluate(() => {
    const refund = { inputSchema: { type: "object" }, approver: "supervisor", execute: () => "OK" };
    const calls = [100, 80].map((sum) => ({ name: "refund", input: { sum }, id: `r${sum}` }));
    const turns = [
      turn.toolCalls(calls),
      ...["Asked", "Hello", "Sorry"].map((text) => turn.text(text)),
    ];
    return mount(turns, { agent: { tools: { refund } } });
  });
  await say(page, "Refund");
  await shows(part(page, "markdown"), "Asked");
  await say(page, "Hi");
  await shows(part(page, "markdown").last(), "Hello");
  const [cancelled, denied] = ["100", "80"].map((sum) => ({
    row: part(page, "task").filter({ hasText: sum }),
    card: part(page, "tool")
      .filter({ hasText: `sum: ${sum}` })
      .first(),
  }));
  await shows(cancelled.card, "Continues as a task");
  await button(cancelled.row, "Cancel").click();
  await shows(cancelled.card, "Cancelled");
  await page.evaluate(() =>
    document
      .querySelector("millrace-chat")
      .chat.addToolApprovalResponse({ id: "r80", approved: false }),
  );
  await shows(denied.card, "Denied");
  expect(await denied.row.textContent()).toContain("Denied");
});
