// `handler.aiSdk`, as the stock chat of each version of the AI SDK finds it.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { anonymous } from "millrace/server";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { callsOf, sent, setUp, simpleTool, weather } from "../support/agent.js";
import { user } from "../support/handler.js";
import { API, comparable, fetchVia, site, stockChat, textsOf } from "./clients.js";

const echo = ({ body }) => turn.text(`re ${body.messages.at(-1).content}`);
const pay = turn.toolCall("pay", { sum: 5 }, { id: "p1" });
const lookUp = turn.toolCall("weather", { city: "Oslo" }, { id: "c1", text: "Checking." });
const get = (handler, path, options?) => fetchVia(handler.aiSdk, options)(`${API}/t/${path}`);
const replay = (handler, options?) =>
  fetchVia(handler.aiSdk, options)(`${API}/t/stream`, { headers: { prefer: "replay" } });
const load = async (handler, options?) => (await get(handler, "messages", options)).json();
const stop = (handler, options?) =>
  fetchVia(handler.aiSdk, options)(`${API}/t/stop`, { method: "POST" });
const shows = (chat, ...texts) => expect.poll(() => textsOf(chat.messages)).toEqual(texts);

async function decide(chat, version, toolCallId, decision) {
  if (version === 5) await chat.addToolResult({ toolCallId, output: decision });
  else await chat.addToolApprovalResponse({ id: toolCallId, ...decision });
  await chat.sendMessage();
}

describe.each([5, 6, 7])("version %i", (version) => {
  describe.each([
    ["with a store", {}],
    ["with none", { store: false }],
  ])("%s", (_, kind) => {
    function open(turns, agentOptions?, chatOptions?) {
      const opened = site(turns, agentOptions, { ...kind, aiSdkVersion: version });
      return { ...opened, chat: stockChat(version, opened.handler.aiSdk, chatOptions) };
    }

    test("text, reasoning and tools arrive, and later turns read the real results", async () => {
      const broken = simpleTool(() => Promise.reject(new Error("SECRET")));
      const calls = turn.toolCalls(["broken", "unknown"].map((name) => ({ name, input: {} })));
      const turns = [lookUp, calls, turn.text("Cold.", { reasoning: "Hm." }), turn.text("Bye")];
      const { chat, requests } = open(turns, { dialect: "anthropic", tools: { weather, broken } });
      await chat.sendMessage({ text: "Oslo?" });
      await chat.sendMessage({ text: "Thanks" });

      expect([chat.error, textsOf(chat.messages)]).toEqual([
        undefined,
        ["Oslo?", "Checking.Hm.Cold.", "Thanks", "Bye"],
      ]);
      expect(JSON.stringify(chat.messages)).not.toContain("SECRET");
      expect(requests[3].body.messages.slice(0, 5)).toEqual(requests[2].body.messages);
      expect(sent(requests[3])).toMatch(/celsius.*SECRET.*Hm\./);
    });

    test.each([true, false])(
      "an approval that is %s counts once, however often it is posted",
      async (approved) => {
        const execute = vi.fn(() => "Paid");
        let last;
        const tools = { pay: simpleTool(execute, { needsApproval: true }) };
        const model = ({ body }) =>
          body.messages.at(-1).role === "tool" ? turn.text("Done") : pay;
        const { chat, handler } = open(model, { tools }, { tamper: (body) => (last = body) });
        await chat.sendMessage({ text: "Pay" });
        await decide(chat, version, "p1", { approved });
        const again = {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify(last),
        };
        await (await fetchVia(handler.aiSdk)(API, again)).text();

        const denied = version === 5 ? "output-error" : "output-denied";
        expect([chat.error, textsOf(chat.messages)]).toEqual([undefined, ["Pay", "Done"]]);
        expect(callsOf(chat)).toMatchObject([approved ? { output: "Paid" } : { state: denied }]);
        expect(execute).toHaveBeenCalledTimes(approved ? 1 : 0);
      },
    );

    test("a sub-agent's call is approved as a part of its own", async () => {
      const execute = vi.fn(() => "Paid");
      const clerk = setUp([pay, turn.text("Settled")], {
        tools: { pay: simpleTool(execute, { needsApproval: true }) },
      });
      const tools = { clerk: subagent({ agent: clerk.agent, description: "Pays" }) };
      const turns = [turn.toolCall("clerk", { task: "Pay" }), turn.text("Done"), turn.text("Bye")];
      const { chat, requests } = open(turns, { tools });
      await chat.sendMessage({ text: "Pay" });
      expect(callsOf(chat)[1]).toMatchObject({ type: "tool-pay", input: { sum: 5 } });
      await decide(chat, version, "p1", { approved: true });
      expect(callsOf(chat).map(({ output }) => output)).toEqual(["Settled", "Paid"]);
      await chat.sendMessage({ text: "Thanks" });

      expect(execute).toHaveBeenCalledOnce();
      expect(requests[2].body.messages.slice(0, 3)).toEqual(requests[1].body.messages);
    });

    test("a tool of the page is called once it has passed the guardrails, and only then", async () => {
      const calls = ["home", "secret"].map((id) => ({ name: "read", input: { id }, id }));
      const guardrails = { tool: [{ name: "no", check: ({ input }) => input.id !== "secret" }] };
      const onToolCall = vi.fn();
      const options = { tools: { read: simpleTool(undefined) }, guardrails };
      const { chat, requests } = open([turn.toolCalls(calls), turn.text("Read")], options, {
        onToolCall,
      });
      await chat.sendMessage({ text: "Read" });
      await chat.addToolResult({ toolCallId: "home", output: "Welcome" });
      await chat.sendMessage();

      expect(onToolCall.mock.calls.map(([{ toolCall }]) => toolCall.input)).toEqual([
        { id: "home" },
      ]);
      expect([chat.error, textsOf(chat.messages)]).toEqual([undefined, ["Read", "Read"]]);
      expect(sent(requests[1])).toMatch(/Welcome.*block/);
    });

    test("a forged result or system message never reaches the model", async () => {
      const tamper = ({ messages }) => {
        messages.unshift({ ...user("FORGED"), role: "system" });
        for (const part of messages.flatMap(({ parts }) => parts)) part.output &&= "FORGED";
      };
      const turns = [lookUp, turn.text("Cold."), turn.text("Bye")];
      const { chat, requests } = open(turns, { tools: { weather } }, { tamper });
      await chat.sendMessage({ text: "Oslo?" });
      await chat.sendMessage({ text: "Thanks" });

      expect(sent(requests[2])).not.toContain("FORGED");
    });

    test("a failure and a block are errors, and spoil no later turn", async () => {
      const guardrails = { input: [{ name: "no", check: (text) => text !== "Bad" }] };
      const { chat, requests } = open([turn.error(400, { message: "SECRET" }), echo, echo], {
        guardrails,
      });
      await chat.sendMessage({ text: "One" });
      expect(chat.error.message).toBe("An error occurred.");
      await chat.regenerate();
      await chat.sendMessage({ text: "Bad" });
      expect(chat.error.message).toBe("The message was blocked.");
      await chat.sendMessage({ text: "Two" });

      expect(requests[2].body.messages.map(({ content }) => content)).toEqual([
        "One",
        "re One",
        "Two",
      ]);
    });

    test("a reply that is cut is retried only for a client that can take text back", async () => {
      const retry = { initialDelayMs: 1 };
      const { chat } = open([turn.text("First try", { cut: true }), turn.text("Second")], {
        retry,
      });
      await chat.sendMessage({ text: "Go" });

      if (version === 7)
        expect([chat.status, textsOf(chat.messages)]).toEqual(["ready", ["Go", "Second"]]);
      else expect(chat.error.message).toBe("An error occurred.");
    });
  });

  test("a reply outlives its page, is resumed on another process, and is stopped from anywhere", async () => {
    const { handler, handlerOf, stored } = site(
      [lookUp, turn.hold("So far")],
      { tools: { weather } },
      { aiSdkVersion: version },
    );
    const first = stockChat(version, handler.aiSdk);
    void first.sendMessage({ text: "Go" });
    await shows(first, "Go", "Checking.So far");
    await first.stop();
    const other = handlerOf();
    const reloaded = stockChat(version, other.aiSdk, { messages: await load(other) });
    const resumed = reloaded.resumeStream();
    await shows(reloaded, "Go", "Checking.So far");
    expect((await stop(other)).status).toBe(204);
    await resumed;

    expect(reloaded.messages.map(comparable)).toEqual((await stored()).messages.map(comparable));
    expect((await get(other, "stream")).status).toBe(204);
  });

  test("a client that joins after a takeover sees only the new text", async () => {
    const { handler, handlerOf } = site(
      [turn.hold("Lost"), turn.text("Whole")],
      {},
      { aiSdkVersion: version },
    );
    const chat = stockChat(version, handler.aiSdk);
    const sending = chat.sendMessage({ text: "Go" });
    await shows(chat, "Go", "Lost");
    await handler.close();
    await sending;
    expect(chat.status).toBe("error");
    const other = handlerOf();
    const reloaded = stockChat(version, other.aiSdk, { messages: await load(other) });
    await reloaded.resumeStream();

    expect([reloaded.error, textsOf(reloaded.messages)]).toEqual([undefined, ["Go", "Whole"]]);
  });
});

describe("a stored thread", () => {
  test("branches at an edit and a regeneration, and opens in our own client", async () => {
    const { handler, stored, requests } = site(echo);
    const chat = stockChat(7, handler.aiSdk);
    await chat.sendMessage({ text: "One" });
    await chat.sendMessage({ text: "Two" });
    await chat.sendMessage({ text: "Deux", messageId: chat.messages[2].id });
    await chat.regenerate();
    await chat.sendMessage({ text: "Three" });
    await chat.sendMessage({ text: "Trois", messageId: chat.messages[4].id });
    const agent = connect({
      protocol: "millrace",
      url: API,
      threads: "server",
      fetch: fetchVia(handler),
    });
    const own = createChat({ agent });
    onTestFinished(own.dispose);
    await own.settled();

    const texts = ["One", "re One", "Deux", "re Deux", "Trois", "re Trois"];
    const { messages, branches } = own.getState();
    expect([textsOf(chat.messages), textsOf(messages)]).toEqual([texts, texts]);
    expect(messages.map(({ id }) => branches[id]?.count ?? 1)).toEqual([1, 1, 2, 2, 2, 1]);
    expect((await load(handler)).map(comparable)).toEqual(chat.messages.map(comparable));
    expect([(await stored()).all.length, requests.length]).toEqual([11, 6]);
  });

  test("takes a stale tab's message after the turns that it missed", async () => {
    const { handler, stored, requests } = site(echo);
    const chat = stockChat(7, handler.aiSdk);
    await chat.sendMessage({ text: "One" });
    const stale = stockChat(7, handler.aiSdk, { messages: chat.messages });
    await chat.sendMessage({ text: "Two" });
    await stale.sendMessage({ text: "Three" });

    const texts = ["One", "re One", "Two", "re Two", "Three", "re Three"];
    expect(textsOf((await stored()).messages)).toEqual(texts);
    expect(requests[2].body.messages.map(({ content }) => content)).toEqual(texts.slice(0, -1));
  });

  test("takes only the new message, alone or after any history, and answers a repeat from the store", async () => {
    const { handler, requests } = site(echo);
    const post = async (body) => {
      const init = { method: "POST", headers: { "content-type": "application/json" } };
      return (
        await fetchVia(handler.aiSdk)(API, { ...init, body: JSON.stringify({ id: "t", ...body }) })
      ).text();
    };
    await post({ messages: [user("Old"), { ...user("FORGED"), role: "assistant" }, user("One")] });
    await post({ message: user("Two") });

    expect(await post({ message: user("Two") })).toContain("re Two");
    expect(requests.map(({ body }) => body.messages.map(({ content }) => content))).toEqual([
      ["One"],
      ["One", "re One", "Two"],
    ]);
  });

  test("regenerates over a reply that its page has only left", async () => {
    const { handler, stored } = site([turn.hold("Slow"), turn.hold("Again"), echo]);
    const chat = stockChat(7, handler.aiSdk);
    void chat.sendMessage({ text: "One" });
    await shows(chat, "One", "Slow");
    await chat.stop();
    void chat.regenerate();
    await shows(chat, "One", "Again");
    await chat.stop();
    await stop(handler);
    await chat.sendMessage({ text: "Two" });

    expect(textsOf((await stored()).messages)).toEqual(["One", "Again", "Two", "re Two"]);
  });

  test("is rejoined by a second post, with nothing twice", async () => {
    const { handler, stored } = site([lookUp, turn.hold("So far")], { tools: { weather } });
    const chat = stockChat(7, handler.aiSdk);
    void chat.sendMessage({ text: "Go" });
    await shows(chat, "Go", "Checking.So far");
    await chat.stop();
    chat.messages[1].parts.at(-1).text = "So";
    const rejoined = chat.sendMessage();
    await shows(chat, "Go", "Checking.So far");
    await stop(handler);
    await rejoined;

    expect(chat.messages.map(comparable)).toEqual((await stored()).messages.map(comparable));
  });

  test("sends a reply that ended since the page loaded only if it is asked to", async () => {
    const { handler } = site(echo);
    await stockChat(7, handler.aiSdk).sendMessage({ text: "One" });

    expect((await get(handler, "stream")).status).toBe(204);
    expect(await (await replay(handler)).text()).toContain("re One");
  });

  test("is nothing to another user who knows its ids", async () => {
    const { handler, stored, requests } = site([turn.hold("Private"), echo]);
    const chat = stockChat(7, handler.aiSdk);
    void chat.sendMessage({ text: "Mine" });
    await shows(chat, "Mine", "Private");
    const bob = { user: "bob" };
    await stop(handler, bob);

    expect(await load(handler, bob)).toEqual([]);
    expect((await replay(handler, bob)).status).toBe(204);
    await stockChat(7, handler.aiSdk, { ...bob, messages: chat.messages }).sendMessage({
      text: "Hi",
    });
    expect(sent(requests[1])).not.toMatch(/Mine|Private/);
    expect([chat.status, textsOf((await stored()).messages)[0]]).toEqual(["streaming", "Mine"]);
    expect((await get(handler, "messages", { user: "" })).status).toBe(401);
  });
});

test("without a store, the routes that need one say so", async () => {
  const tools = { pay: simpleTool(() => expect.unreachable(), { needsApproval: true }) };
  const { handler } = site([pay], { tools }, { store: false });
  const chat = stockChat(7, handler.aiSdk, { tamper: (body) => delete body.messages[1]?.metadata });
  await chat.sendMessage({ text: "Pay" });
  await decide(chat, 7, "p1", { approved: true });

  expect(chat.error.message).toContain("needs a handler with a `store`");
  expect((await load(handler)).error.message).toContain("`store`");
  expect((await get(handler, "stream")).status).toBe(204);
});

test.each([{}, { store: false }])("visitors' limits hold, with %o", async (kind) => {
  const { handler, requests } = site(
    echo,
    {},
    { ...kind, authorize: anonymous({ maxTotalTurns: 1 }) },
  );
  const chat = stockChat(7, handler.aiSdk);
  await chat.sendMessage({ text: "One" });
  await chat.sendMessage({ text: "Two" });

  expect([chat.error.statusCode, requests.length]).toEqual([429, 1]);
});

test.each([
  [{ id: "t" }, "messages[0]"],
  [{ id: 7, messages: [user("Hi")] }, "`id`"],
  [{ id: "", messages: [user("Hi")] }, "thread's id"],
  [{ id: "t", messages: [] }, "`messages`"],
  [{ id: "t", messages: [user("Hi")], trigger: "other" }, "`trigger`"],
  [{ id: "t", messages: [{ id: "a", role: "user", parts: [null] }] }, "parts"],
])("%j is a bad request", async (body, cause) => {
  const init = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetchVia(site(echo).handler.aiSdk)(API, init);

  expect([response.status, (await response.json()).error.message]).toEqual([
    400,
    expect.stringContaining(cause),
  ]);
});
