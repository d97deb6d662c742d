import { expect, test } from "vitest";
import { assistant, button, part, say, shows, useElementPage, user } from "./page.js";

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

/** Begins the task `call_1`, which goes on until the page calls `end`, and then plays `calls`. */
async function researching(calls = []) {
  const page = await open();
  await page.evaluate((calls) => {
    const ended = new Promise((resolve) => (globalThis.end = resolve));
    const execute = async () => {
      if ((await ended) === "badly") throw new Error("The library is shut");
      return "Tea is a leaf";
    };
    const research = { inputSchema: { type: "object" }, background: true, execute };
    const turns = [
      turn.toolCalls([{ name: "research", input: { topic: "tea" }, id: "call_1" }]),
      ...calls.map(([name, input]) => turn.toolCall(name, input)),
      ...["Begun", "Over"].map((text) => turn.text(text)),
    ];
    return mount(turns, { agent: { tools: { research } } });
  }, calls);
  await say(page, "Research");
  await shows(part(page, "markdown"), "Begun");
  const expectNoIds = async () =>
    expect((await part(page, "tool").allTextContents()).join()).not.toMatch(/call_1|taskId|_task/);
  return { page, cards: part(page, "tool"), expectNoIds };
}

test.each([
  ["well", "Done", "Tea is a leaf"],
  ["badly", "Failed", "The library is shut"],
])("a task that ends %s has its result on its card and its delivery", async (how, badge, text) => {
  const { page, cards, expectNoIds } = await researching();
  await shows(cards.locator(".caption"), "Input");
  await page.evaluate((how) => globalThis.end(how), how);
  await shows(cards, text, text);
  await shows(cards.locator(".badge"), badge, badge);
  await shows(cards.last().locator("summary"), "Result of research topic: tea");
  await expectNoIds();

  await page.evaluate(() => {
    document.querySelector("millrace-chat").toolTitles = { research: "your search" };
  });
  await shows(cards.locator(".name"), "your search", "Result of your search");
});

test("the model's calls that list, await and cancel tasks are named, and show no ids", async () => {
  const { cards, expectNoIds } = await researching([
    ["list_tasks", {}],
    ["await_task", { taskId: "call_1", timeoutMs: 1 }],
    ["cancel_task", { taskId: "call_1" }],
  ]);
  await shows(cards.nth(1).locator(".name"), "Tasks");
  await shows(cards.nth(2).locator("summary"), "Result of research topic: tea Continues as a task");
  await shows(cards.nth(3).locator("summary"), "Cancel research topic: tea Done");
  await expectNoIds();
});

test("a result whose task the chat does not have is shown from its call", async () => {
  const page = await open();
  const delivery = {
    type: "tool-await_task",
    toolCallId: "result_1",
    state: "output-available",
    input: { taskId: "call_1" },
    output: { taskId: "call_1", status: "failed", errorText: "The library is shut" },
  };
  await page.evaluate(
    async (messages) => {
      await mount([]);
      chat.setMessages(messages);
    },
    [user("Research"), assistant([delivery])],
  );
  await shows(part(page, "tool"), "Result Failed The library is shut");
});

test("an app's own list_tasks keeps its card", async () => {
  const page = await open();
  await page.evaluate(() => {
    const list_tasks = { inputSchema: { type: "object" }, execute: () => [{ taskId: "milk" }] };
    const turns = [turn.toolCall("list_tasks", {}), turn.text("Listed")];
    return mount(turns, { agent: { tools: { list_tasks } } });
  });
  await say(page, "List");
  await shows(part(page, "tool"), '"taskId": "milk"');
  await shows(part(page, "tool").locator(".name"), "list_tasks");
});

test("a task that waits out an outage says so, in its row and on its card", async () => {
  const page = await open();
  await page.evaluate(() => {
    const lookup = { inputSchema: { type: "object" }, execute: () => "Found" };
    const outage = Array.from({ length: 20 }, () => turn.error(503));
    const model = mockModel([turn.toolCall("lookup", {}), ...outage]);
    const agent = agentOn(model, {
      tools: { lookup },
      retry: { maxRetries: 1, initialDelayMs: 0 },
    });
    const research = subagent({ agent, description: "", background: true });
    const turns = [turn.toolCall("research", { task: "Tea" }), turn.text("Begun")];
    return mount(turns, { agent: { tools: { research } } });
  });
  await say(page, "Research");
  await shows(part(page, "task"), "Waiting to try again");
  await shows(part(page, "tool").locator("summary").first(), "Waiting to try again");
});

test("a task that is cancelled as its tool runs says that it may have taken effect", async () => {
  const page = await open();
  await page.evaluate(() => {
    const execute = () => new Promise(() => (globalThis.isPaying = true));
    const pay = { inputSchema: { type: "object" }, background: true, execute };
    return mount([turn.toolCall("pay"), turn.text("Begun")], { agent: { tools: { pay } } });
  });
  await say(page, "Pay");
  await page.waitForFunction(() => globalThis.isPaying);
  await button(part(page, "task"), "Cancel").click();
  await shows(part(page, "tool").locator("summary"), "Cancelled, but may have taken effect");
});

test("with no network, a task can be cancelled, and one that rests goes on once it is back", async () => {
  const page = await open();
  await page.evaluate(() => {
    const scripted = mockModel([turn.toolCall("look"), turn.text("Found owls")]);
    const fetch = async (...request) => {
      if (globalThis.isDown) throw new TypeError("Failed to fetch");
      return scripted(...request);
    };
    // From here on no rest ends by time alone.
    const now = Date.now();
    Date.now = () => now + (globalThis.skippedMs ?? 0);
    const look = { inputSchema: { type: "object" }, execute: () => (globalThis.isDown = true) };
    const agent = agentOn(fetch, { tools: { look }, retry: { maxRetries: 0 } });
    const tools = {
      research: subagent({ agent, description: "", background: true }),
      book: { inputSchema: { type: "object" }, execute: (_, { defer }) => defer() },
    };
    const calls = [{ name: "research", input: { task: "owls" } }, { name: "book" }];
    return mount([turn.toolCalls(calls), turn.text("Begun"), turn.text("Over")], {
      agent: { tools },
    });
  });
  await say(page, "Go");
  const [research, book] = ["research", "book"].map((hasText) =>
    part(page, "task").filter({ hasText }),
  );
  await shows(research, "Waiting to try again");
  await shows(book, "Waiting");
  await page.waitForLoadState("networkidle");

  await page.route("**/*.js*", (route) => route.abort());
  await button(book, "Cancel").click();
  await shows(book, "Cancelled");

  await page.unrouteAll();
  await page.evaluate(() => {
    Object.assign(globalThis, { isDown: false, skippedMs: 1 });
    dispatchEvent(new Event("online"));
  });
  await shows(part(page, "markdown").last(), "Over");
});

test("at 360 px, tasks can be told apart, and an error says when its turn goes on", async () => {
  const page = await open({ isPhone: true });
  const call = { type: "tool-book", toolCallId: "b", input: {}, state: "output-available" };
  const reply = assistant([{ ...call, output: { taskId: "b" } }], {
    status: "incomplete",
    metadata: { millrace: { reason: "repeating" } },
  });
  const task = { messageId: reply.id, pending: [], input: { city: "Lisbon, by the river" } };
  const retryAt = new Date(2000, 0, 2, 15, 30).getTime();
  await page.evaluate((state) => mountState(state), {
    messages: [user("Go"), reply],
    tasks: [
      { ...task, id: "b", toolName: "book", status: "cancelled", failure: "interrupted" },
      { ...task, id: "r", toolName: "research", status: "running" },
    ],
    error: { code: "rate_limited", message: "Later", retryable: true, retryAt },
  });
  await part(page, "task").first().waitFor();

  const isCut = (text) =>
    text.scrollWidth > text.clientWidth || text.getBoundingClientRect().right > innerWidth - 8;
  const texts = page.locator(".card .name, [part=task] > *, [part=incomplete] > *");
  for (const text of await texts.all()) expect(await text.evaluate(isCut)).toBe(false);
  expect(await part(page, "error").innerText()).toMatch(/Waiting to try again · Jan 2, 2000.*3:30/);
});

test("a cancelled sub-agent's call no longer seems to need approval", async () => {
  const page = await open();
  await page.evaluate(() => {
    const hold = { inputSchema: { type: "object" }, needsApproval: true, execute: () => "Held" };
    const agent = agentOn(mockModel([turn.toolCall("hold")]), { tools: { hold } });
    const research = subagent({ agent, description: "", background: true });
    const turns = [turn.toolCall("research", { task: "hotels" }), turn.text("Begun")];
    return mount(turns, { agent: { tools: { research } } });
  });
  await say(page, "Go");
  await shows(part(page, "subagent"), "Needs approval");
  await button(part(page, "task"), "Cancel").click();
  await shows(part(page, "subagent"), "Cancelled");
  expect(await part(page, "subagent").innerText()).not.toContain("Needs approval");
});
