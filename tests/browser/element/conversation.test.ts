import { createAgent } from "millrace";
import { createHandler } from "millrace/server";
// The page has its own `mockModel` and `turn`, which an import of those names would hide.
import * as testing from "millrace/testing";
import { expect, test } from "vitest";
import { button, composer, eventually, part, say, shows, useElementPage, user } from "./page.js";

const open = useElementPage();
const lastRequest = (page) => page.evaluate(() => JSON.stringify(model.requests.at(-1).body));

test("attributes alone make a chat, under a strict policy with Trusted Types", async () => {
  const model = testing.mockModel([testing.turn.text("**Hello** there\n\n```js\nlet a;\n```")], {
    strict: true,
  });
  const page = await open({ backend: model, isStrict: true });
  await page.evaluate(() => {
    const element = document.createElement("millrace-chat");
    const attributes = { "base-url": "/v1", model: "m", system: "Be brief.", token: "t0ken" };
    for (const entry of Object.entries(attributes)) element.setAttribute(...entry);
    document.querySelector("main").append(element);
  });

  await say(page, "Hi");

  await shows(page.locator("strong"), "Hello");
  await shows(page.locator(".hljs-keyword"), "let");
  expect(model.requests[0].headers.authorization).toBe("Bearer t0ken");
  expect(model.requests[0].body.messages[0].content).toBe("Be brief.");
});

test("the url attribute makes a chat with a backend", async () => {
  const fetch = testing.mockModel([testing.turn.text("From the server")], { strict: true });
  const agent = createAgent({ model: "m", baseURL: "/v1", fetch });
  const page = await open({
    backend: createHandler(agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
    }),
  });
  await page.evaluate(() => {
    document.querySelector("main").innerHTML = `<millrace-chat url="/chat"></millrace-chat>`;
  });

  await say(page, "Hi");

  await shows(part(page, "message"), "Hi", "From the server");
});

test("with the storage attribute, threads outlive a reload", async () => {
  const page = await open({
    backend: testing.mockModel([testing.turn.text("Kept")], { strict: true }),
  });
  const place = () =>
    page.evaluate(() => {
      document.querySelector("main").innerHTML =
        `<millrace-chat model="m" base-url="/v1" storage></millrace-chat>`;
    });
  await place();
  await say(page, "Remember");
  await page.locator("millrace-chat").evaluate(({ chat }) => chat.settled());

  await page.reload();
  await place();

  await shows(part(page, "message"), "Remember", "Kept");
  await button(page, "New chat").click();
  await shows(part(page, "message"));
  await button(page, "Remember").click();
  await shows(part(page, "message"), "Remember", "Kept");
});

test("attributes that describe no chat say what is missing, until they do", async () => {
  const page = await open();
  await page.evaluate(() => {
    document.querySelector("main").innerHTML = `<millrace-chat model="m"></millrace-chat>`;
  });
  await shows(page.getByRole("alert"), "baseURL");

  await page
    .locator("millrace-chat")
    .evaluate((element) => element.setAttribute("base-url", "/v1"));

  await composer(page).waitFor();
  await shows(page.getByRole("alert"));
});

test("an element's own chat survives a move, and hangs up when the element is removed", async () => {
  const model = testing.mockModel([testing.turn.hold("So far")], { strict: true });
  let signal;
  const page = await open({ backend: (request) => ((signal = request.signal), model(request)) });
  await page.evaluate(() => {
    document.querySelector("main").innerHTML =
      `<millrace-chat model="m" base-url="/v1"></millrace-chat>`;
  });
  await say(page, "Hi");
  await shows(part(page, "assistant"), "So far");

  await page.locator("millrace-chat").evaluate((element) => document.body.append(element));
  expect(await page.locator("millrace-chat").evaluate(({ chat }) => chat.getState().status)).toBe(
    "streaming",
  );
  await page.locator("millrace-chat").evaluate((element) => element.remove());

  await eventually(() => signal.aborted).toBe(true);
});

test("Enter sends, but not with Shift, during a composition or with nothing written", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.text("Yes")]));
  const field = composer(page);

  await field.press("Enter");
  await field.pressSequentially("one");
  await field.press("Shift+Enter");
  await field.pressSequentially("two");
  await field.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await field.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  expect(await page.evaluate(() => chat.getState().messages)).toEqual([]);
  await field.press("Enter");

  await shows(part(page, "message"), "one two", "Yes");
  expect(await lastRequest(page)).toContain("one\\ntwo");
  expect(await field.inputValue()).toBe("");
});

test("files are attached by button, paste and drop, and can be taken off", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.text("Read")]));
  const choosing = page.waitForEvent("filechooser");
  await button(page, "Attach files").click();
  await (
    await choosing
  ).setFiles({ name: "picked.txt", mimeType: "text/plain", buffer: Buffer.from("a") });
  await composer(page).evaluate((field) => {
    const holding = (name) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["b"], name, { type: "text/plain" }));
      return transfer;
    };
    // Firefox ignores the data given to a ClipboardEvent.
    field.dispatchEvent(
      Object.assign(new Event("paste"), { clipboardData: holding("pasted.txt") }),
    );
    for (const name of ["dropped.txt", "mistake.txt"]) {
      all(".log")[0].dispatchEvent(
        new DragEvent("drop", { dataTransfer: holding(name), bubbles: true }),
      );
    }
  });

  await button(page, "Remove mistake.txt").click();
  await button(page, "Send").click();

  await shows(part(page, "file"), "picked.txt", "pasted.txt", "dropped.txt");
  await shows(part(page, "attachments"));
});

test("the composer is marked while files are held over the chat", async () => {
  const page = await open();
  await page.evaluate(() => mount([]));
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["a"], "a.txt"));
    return transfer;
  });

  for (const end of ["dragleave", "drop"]) {
    await part(page, "log").dispatchEvent("dragover", { dataTransfer });
    expect(await page.locator("[data-dropping]").count()).toBe(1);
    await part(page, "log").dispatchEvent(end, { dataTransfer });
    expect(await page.locator("[data-dropping]").count()).toBe(0);
  }
});

test("a message sent during a run is queued, and a stop leaves a mark and holds it", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.hold("Half"), turn.text("Second answer")]));
  await say(page, "First");
  await shows(part(page, "assistant"), "Half");
  await say(page, "Second");
  await say(page, "Third");
  await button(page, "Remove Third").click();

  await button(page, "Stop").click();
  await shows(part(page, "incomplete"), "Stopped");
  await shows(part(page, "queue").locator("li"), "Second");
  await button(page, "Send now").click();

  await shows(part(page, "message"), "First", "Half", "Second", "Second answer");
  await shows(part(page, "queue"));
});

test("Escape stops a reply, and Continue goes on with it", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.hold("Half"), turn.text(" and whole")]));
  await say(page, "Go");
  await shows(part(page, "assistant"), "Half");

  await page.keyboard.press("Escape");
  await button(page, "Continue").click();

  await shows(part(page, "markdown"), "Half and whole");
  await shows(part(page, "incomplete"));
});

test("citations keep their places in a reply that was continued", async () => {
  const page = await open();
  await page.evaluate(() => {
    const afterStep = ({ addSource, result }) =>
      addSource({ title: result.text, span: { start: 0, end: 4 } });
    const turns = [turn.text("Half of it", { finishReason: "length" }), turn.text(" and the rest")];
    return mount(turns, { agent: { hooks: { afterStep } } });
  });
  await say(page, "Go");
  await button(page, "Continue").click();

  await shows(part(page, "markdown"), "Half1 of it and2 the rest");
});

test("a stop before the first word is marked too, and Continue asks again", async () => {
  const page = await open();
  await page.evaluate(() => mount([turn.hold(), turn.text("Whole")]));
  await say(page, "Go");
  await eventually(() => page.evaluate(() => model.requests.length)).toBe(1);

  await button(page, "Stop").click();
  await shows(part(page, "incomplete"), "No reply");
  await button(page, "Continue").click();

  await shows(part(page, "assistant"), "Whole");
  await shows(part(page, "incomplete"));
});

test.each([
  ["input", "Blocked: Not that"],
  ["output", "Blocked"],
])("what an %s guardrail blocks does not vanish without a word", async (kind, said) => {
  const page = await open();
  await page.evaluate((kind) => {
    const guardrails = { [kind]: [{ name: "strict", check: () => ({ block: "Not that" }) }] };
    return mount([turn.text("Secret")], { agent: { guardrails } });
  }, kind);

  await say(page, "Go");
  await page.evaluate(() => chat.settled());

  expect(await page.getByRole("alert").innerText()).toBe(said);
  await page.evaluate(() => chat.newThread());
  await shows(page.getByRole("alert"));
});

test("a reply that meets the token limit is marked, and Continue completes its code", async () => {
  const page = await open();
  await page.evaluate(() =>
    mount([turn.text("```\nconst a", { finishReason: "length" }), turn.text(" = 1;\n```")]),
  );
  await say(page, "Go");
  await shows(part(page, "incomplete"), "token limit");

  await button(page, "Continue").click();

  await shows(part(page, "code"), "const a = 1;");
  await shows(part(page, "incomplete"));
});

test("Retry goes on from the finished tool, without running it again", async () => {
  const page = await open();
  await page.evaluate(() => {
    window.runs = 0;
    const tools = { count: { inputSchema: { type: "object" }, execute: () => ++window.runs } };
    const turns = [
      turn.toolCall("count"),
      turn.error(500, { message: "Melted" }),
      turn.text("Fine"),
    ];
    return mount(turns, { agent: { tools } });
  });
  await say(page, "Go");
  await shows(page.getByRole("alert"), "Melted");

  await button(page, "Retry").click();

  await shows(part(page, "markdown"), "Fine");
  await shows(page.getByRole("alert"));
  expect(await page.evaluate(() => runs)).toBe(1);
});

test("editing and regenerating make branches, between which the keyboard moves", async () => {
  const page = await open();
  await page.evaluate(() => mount(["One", "Two", "Three"].map((text) => turn.text(text))));
  await say(page, "Ask");
  await button(page, "Regenerate").click();
  await shows(part(page, "assistant"), "Two");

  await button(page, "Previous version").press("Enter");
  await shows(part(page, "message"), "Ask", "One");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows(part(page, "message"), "Ask", "Two");

  await button(page, "Edit").press("Enter");
  await page.keyboard.type(" again");
  await page.keyboard.press("Enter");
  await shows(part(page, "message"), "Ask again", "Three");
  await shows(part(page, "user").locator("[part=branches]"), "2 / 2");
});

test.each([
  ["Approve", ["Done", "Needs approval"]],
  ["Always allow", ["Done", "Done"]],
  ["Deny", ["Denied", "Needs approval"]],
])("%s answers an approval", async (choice, states) => {
  const page = await open();
  await page.evaluate(() => {
    const pay = { inputSchema: { type: "object" }, needsApproval: true, execute: () => "paid" };
    const turns = [
      turn.toolCall("pay", { sum: 5 }),
      turn.toolCall("pay", { sum: 6 }),
      turn.text("Ok"),
    ];
    return mount(turns, { agent: { tools: { pay } } });
  });
  await say(page, "Pay");
  await shows(part(page, "approval"), '"sum": 5');

  await button(page, choice).press("Enter");

  await shows(part(page, "tool"), ...states);
});

test("Enter in the reason denies, and the model reads the reason", async () => {
  const page = await open();
  await page.evaluate(() => {
    const pay = { inputSchema: { type: "object" }, needsApproval: true, execute: () => "paid" };
    return mount([turn.toolCall("pay"), turn.text("Ok")], { agent: { tools: { pay } } });
  });
  await say(page, "Pay");

  await page.getByLabel("Reason").fill("Too dear");
  await page.keyboard.press("Enter");

  await shows(part(page, "markdown"), "Ok");
  await shows(part(page, "tool"), "Denied");
  expect(await lastRequest(page)).toContain("Too dear");
});

test("questions take an option, several options or free text", async () => {
  const page = await open();
  await page.evaluate(() => {
    const options = ["Red", { label: "Blue", description: "Like the sea" }];
    const questions = [
      { question: "One?", options },
      { question: "Many?", options, multiSelect: true },
      { question: "Other?", options },
    ];
    const turns = [...questions.map((input) => turn.toolCall("ask", input)), turn.text("Thanks")];
    return mount(turns, { agent: { tools: { ask: askUser() } } });
  });
  await say(page, "Go");

  await button(page, "Blue Like the sea").click();
  await page.getByRole("checkbox", { name: "Red" }).check();
  await page.getByRole("checkbox", { name: "Blue" }).check();
  await button(page, "Answer").click();
  await shows(part(page, "question"), "Other?");
  await page.getByLabel("Your answer").fill("Green");
  await page.keyboard.press("Enter");

  await shows(part(page, "markdown"), "Thanks");
  const outputs = await page.evaluate(() =>
    chat.getState().messages[1].parts.map((part) => part.output),
  );
  expect(outputs.filter(Boolean)).toEqual(["Blue", ["Red", "Blue"], "Green"]);
});

test("a question keeps its prompt unless a renderer really draws it", async () => {
  const page = await open();
  await page.evaluate(() => {
    const calls = ["Drawn?", "Declined?"].map((question) => ({ name: "ask", input: { question } }));
    const ask = ({ input }) => (input?.question === "Drawn?" ? "By the app" : undefined);
    return mount([turn.toolCalls(calls)], {
      agent: { tools: { ask: askUser() } },
      toolRenderers: { ask },
    });
  });

  await say(page, "Go");

  await shows(part(page, "tool"), "By the app", "Waiting for you");
  await shows(part(page, "question"), "Declined?");
});

test("a sub-agent, its approval, its tools, a terminal and todos show in a real run", async () => {
  const page = await open();
  await page.evaluate(() => {
    const inputSchema = { type: "object" };
    const dig = { inputSchema, needsApproval: true, execute: () => "gold" };
    const child = agentOn(
      mockModel([turn.toolCall("dig"), turn.text("Found *gold*")], { strict: true }),
      {
        tools: { dig },
      },
    );
    const tools = {
      todos: todos(),
      helper: subagent({ agent: child, description: "Digs" }),
      run: { inputSchema, execute: (_, { shell }) => shell("\x1b[32mall green\x1b[0m!") },
    };
    const list = [
      { content: "Dig", status: "completed" },
      { content: "Sell", status: "pending" },
    ];
    const calls = [
      turn.toolCall("todos", { todos: list }),
      turn.toolCall("run"),
      turn.toolCall("helper", { task: "Go dig" }),
    ];
    return mount([...calls, turn.text("Rich")], { agent: { tools } });
  });
  await say(page, "Go");

  await button(page, "Approve").click();

  await shows(part(page, "subagent").locator("em"), "gold");
  await shows(part(page, "subagent").locator("[part=tool]"), "Done");
  await shows(part(page, "terminal"), " all green! ");
  await shows(part(page, "todos"), "1 of 2");
  await shows(part(page, "tool").first().locator("summary"), "todos: Dig, completed, Sell");
});

test("the pickers choose the mode and the model of the next request", async () => {
  const page = await open();
  await page.evaluate(() => {
    const modes = { plan: { system: "Only plan." }, build: { system: "Build it." } };
    const agent = { modes, compaction: { contextWindow: 1000 } };
    return mount([turn.text("Ok")], { agent, models: ["test", "large"] });
  });

  await page.getByLabel("Mode", { exact: true }).selectOption("build");
  await page.getByLabel("Model").selectOption("large");
  await say(page, "Go");

  await shows(part(page, "usage"), "15 / 1K");
  expect(JSON.parse(await lastRequest(page))).toMatchObject({
    model: "large",
    messages: [{ content: "Build it." }, {}],
  });
});

test("a refused message says why, and goes back into the composer", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mount([]);
    chat.dispose();
  });

  const file = { name: "kept.txt", mimeType: "text/plain", buffer: Buffer.from("a") };
  await page.locator("[type=file]").setInputFiles(file);
  await say(page, "Hello?");
  await shows(page.getByRole("alert"), "disposed");
  expect(await composer(page).inputValue()).toBe("Hello?");
  await shows(part(page, "attachments"), "kept.txt");
  await button(page, "Dismiss").click();

  await shows(page.getByRole("alert"));
});

test("an edit that a backend refuses stays in its editor", async () => {
  const page = await open();
  await page.evaluate(
    async (messages) => {
      await mount([], { chat: { messages } });
      chat.editMessage = () => Promise.reject(new Error("This history cannot branch."));
    },
    [user("Ask")],
  );

  await part(page, "edit").press("Enter");
  await page.keyboard.type(" again\n");

  await shows(page.getByRole("alert"), "cannot branch");
  expect(await page.getByLabel("Edit message").inputValue()).toBe("Ask again");
});
