import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { root } from "../../scripts/lib/paths.mjs";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { useBrowser } from "../support/browser.js";
import { startProgram } from "../support/server.js";

const open = useBrowser();
const poll = (read) => expect.poll(read, { timeout: 60_000 });
const stateOf = (page) =>
  page.evaluate(() => document.querySelector("millrace-chat").chat?.getState());
const textsOf = async (page) =>
  ((await stateOf(page))?.messages ?? []).map(({ parts }) =>
    parts.map(({ text }) => text ?? "").join(""),
  );

async function say(page, text) {
  await page.getByRole("textbox").fill(text);
  await page.keyboard.press("Enter");
}

// Most of the time is PGlite making its first database.
const slow = { timeout: 300_000 };

test.for(["PGlite", "PostgreSQL"])("the desk serves two browsers on %s", slow, async (kind) => {
  const database = kind === "PostgreSQL" ? await startPostgres() : undefined;
  onTestFinished(() => database?.close());
  const DATA_DIR = mkdtempSync(join(tmpdir(), "millrace-support-desk-"));
  const script = join(root, "examples/support-desk/server.mjs");
  const server = await startProgram((port) => ["env", `PORT=${port}`, process.execPath, script], {
    healthPath: "/",
    env: { DATA_DIR, DATABASE_URL: database?.url ?? "" },
  });
  onTestFinished(() => server.close().then(() => rmSync(DATA_DIR, { recursive: true })));
  const [laptop, phone] = [await open(server.url), await open("about:blank")];

  // A reply goes on through a reload, and a second browser joins it.
  await say(laptop, "Hello");
  await laptop.getByText("Reload the page now").first().waitFor();
  await Promise.all([laptop.reload(), phone.goto(server.url)]);
  for (const page of [laptop, phone]) {
    await poll(async () => (await stateOf(page))?.messages[1]?.status).toBe("complete");
    const [question, reply, ...others] = await textsOf(page);
    expect([question, reply.match(/Reload|still being|1001/g).length, others]).toEqual([
      "Hello",
      14,
      [],
    ]);
  }

  // What one browser begins, the other sees and answers.
  await say(laptop, "Refund order 1001");
  await phone.getByRole("button", { name: "Approve", exact: true }).click();
  await laptop.getByText("The money is on its way back.").first().waitFor();

  await poll(async () => (await stateOf(laptop)).status).toBe("ready");
  await say(laptop, "Tell me again");
  await phone.getByRole("button", { name: "Stop", exact: true }).click();
  for (const page of [laptop, phone])
    await poll(async () => (await stateOf(page)).status).toBe("ready");
  expect((await textsOf(laptop)).at(-1)).not.toContain("Then ask me");
  await poll(() => textsOf(phone)).toEqual(await textsOf(laptop));

  // An order is refunded once, and the customer is shown no JSON.
  await say(laptop, "Refund order 1001");
  await laptop.getByText("That order has been refunded already.").first().waitFor();
  await poll(async () => (await stateOf(laptop)).status).toBe("ready");
  expect(await laptop.getByRole("log").innerText()).not.toMatch(/[{}]/);

  await say(laptop, "Remind me in 1 second");
  await laptop.getByText("Here is your reminder.").first().waitFor();
  await poll(async () => (await stateOf(laptop)).status).toBe("ready");

  // A voucher waits for a supervisor, through the customer's next message.
  await say(laptop, "May I have a voucher?");
  await laptop.getByText("Your voucher is waiting for approval from: supervisor").first().waitFor();
  await laptop.locator('[part="task"]').getByRole("button", { name: "Cancel" }).waitFor();
  await say(laptop, "How long will it take?");
  await laptop.getByText("within the hour").first().waitFor();
  const supervisor = await open(`${server.url}/supervisor`);
  await supervisor.getByRole("button", { name: "Approve" }).click();
  await laptop.getByText("Your voucher has been approved.").first().waitFor();
  await poll(async () => (await stateOf(laptop)).status).toBe("ready");

  // Staff take over, write, and hand back.
  const staff = await open(`${server.url}/staff`);
  await staff.getByRole("button", { name: "Take over" }).click();
  await laptop.getByText("A person has taken over").waitFor();
  await staff.getByRole("button", { name: "Hand back" }).waitFor();
  await say(staff, "How can I help?");
  await laptop.getByRole("article", { name: "Support" }).getByText("How can I help?").waitFor();
  await staff.getByRole("button", { name: "Hand back" }).click();
  await laptop.getByText("A person has taken over").waitFor({ state: "detached" });
  expect(await laptop.getByRole("button", { name: /^(Edit|Regenerate)/ }).count()).toBe(0);

  // A webhook speaks once, in a thread that a search finds.
  const body = JSON.stringify({ id: "event-1", customer: "guest", order: "1001" });
  const ship = () => fetch(`${server.url}/webhooks/shipped`, { method: "POST", body });
  expect((await Promise.all([ship(), ship()])).map(({ status }) => status)).toEqual([204, 204]);
  await poll(async () => (await stateOf(staff)).threads).toHaveLength(2);
  await staff.setViewportSize({ width: 1200, height: 800 });
  const listed = staff.locator("button.thread");
  await staff.getByRole("searchbox").fill("kettle");
  await poll(() => listed.allInnerTexts()).toEqual(["Hello"]);
  await staff.getByRole("searchbox").fill("");
  await poll(() => listed.count()).toBe(2);
  await listed.first().click();
  await poll(() => textsOf(staff)).toEqual(["Good news: order 1001 has shipped."]);

  const stranger = await open(`${server.url}/?customer=b`);
  await poll(() => stateOf(stranger)).toMatchObject({
    threadId: expect.any(String),
    messages: [],
    threads: [],
  });
});
