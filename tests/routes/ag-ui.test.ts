// `handler.agUi`, as AG-UI's own `HttpAgent` finds it. That verifies each stream as it reads it.

import { turn } from "millrace/testing";
import { askUser, subagent } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import { ofType, sent, setUp, simpleTool, weather } from "../support/agent.js";
import { API, fetchVia, site, stockAgent, textsOf } from "./clients.js";

const echo = ({ body }) => turn.text(`re ${body.messages.at(-1).content}`);
const pay = turn.toolCall("pay", { sum: 5 }, { id: "p1" });
const lookUp = turn.toolCall("weather", { city: "Oslo" }, { id: "c1", text: "Checking." });
const contentsOf = ({ messages }) => messages.flatMap(({ content }) => content || []);
const approving = (approved) => ({
  resume: [{ interruptId: "p1", status: "resolved", payload: { approved } }],
});

describe.each([
  ["with a store", {}],
  ["with none", { store: false }],
])("%s", (_, kind) => {
  function open(turns, agentOptions?, handlerOptions?, clientOptions?) {
    const opened = site(turns, agentOptions, { ...kind, ...handlerOptions });
    return { ...opened, ...stockAgent(opened.handler.agUi, clientOptions) };
  }

  test("text, reasoning and tools arrive, and later turns read the real results", async () => {
    const broken = simpleTool(() => Promise.reject(new Error("SECRET")));
    const turns = [
      lookUp,
      turn.toolCall("broken", {}),
      turn.text("Cold.", { reasoning: "Hm." }),
      turn.text("Bye"),
    ];
    const { agent, say, requests, events } = open(turns, {
      dialect: "anthropic",
      tools: { weather, broken },
    });
    await say("Oslo?");
    await say("Thanks");

    const results = ['{"city":"Oslo","celsius":4}', "An error occurred."];
    expect(contentsOf(agent)).toEqual([
      "Oslo?",
      "Checking.",
      ...results,
      "Hm.",
      "Cold.",
      "Thanks",
      "Bye",
    ]);
    expect(requests[3].body.messages.slice(0, 5)).toEqual(requests[2].body.messages);
    expect(sent(requests[3])).toMatch(/celsius.*SECRET.*Hm\./);
    expect(JSON.stringify(events)).not.toContain("SECRET");
    expect(events.at(-1).usage[0].outputTokens).toBeGreaterThan(0);
  });

  test.each([true, false])("an interrupt that is answered %s counts once", async (approved) => {
    const execute = vi.fn(() => "Paid");
    const tools = { pay: simpleTool(execute, { needsApproval: true }) };
    const model = ({ body }) => (body.messages.at(-1).role === "tool" ? turn.text("Done") : pay);
    const { agent, say, handler } = open(model, { tools });
    await say("Pay");
    expect(agent.pendingInterrupts).toMatchObject([
      { id: "p1", toolCallId: "p1", reason: "tool_call" },
    ]);
    const other = stockAgent(handler.agUi).agent;
    other.setMessages(agent.messages);
    await agent.runAgent(approving(approved));
    await other.runAgent(approving(approved));

    expect(contentsOf(agent)).toEqual([
      "Pay",
      approved ? "Paid" : "The call was declined.",
      "Done",
    ]);
    expect(execute).toHaveBeenCalledTimes(approved ? 1 : 0);
  });

  test("a sub-agent's work is shown as its own, and its approval is an interrupt", async () => {
    const tools = { pay: simpleTool(() => "Paid", { needsApproval: true }) };
    const clerk = subagent({
      agent: setUp([pay, turn.text("Settled")], { tools }).agent,
      description: "Pays",
    });
    const turns = [turn.toolCall("clerk", { task: "Pay" }, { id: "s1" }), turn.text("Done")];
    const { agent, say, events } = open(turns, { tools: { clerk } });
    await say("Pay");
    await agent.runAgent(approving(true));

    expect(ofType(events, "SUBAGENT_STARTED")[0]).toMatchObject({
      name: "clerk",
      parentToolCallId: "s1",
    });
    expect(ofType(events, "SUBAGENT_FINISHED").map(({ outcome }) => outcome.type)).toEqual([
      "suspended",
      "success",
    ]);
    expect(contentsOf({ messages: agent.messages.filter((it) => it.subagentRunId) })).toEqual([
      "Paid",
      "Settled",
    ]);
    expect(agent.messages.at(-1).content).toBe("Done");
  });

  test("the client's tools count only where `allow` says so, and never replace the agent's", async () => {
    const tools = ["locate", "weather"].map((name) => ({
      name,
      description: "Of the page",
      parameters: {},
    }));
    const declaredIn = ({ body }) =>
      body.tools.map(({ function: it }) => `${it.name}: ${it.description}`);
    const closed = open(echo, { tools: { weather } });
    await closed.say("Where?", { tools });
    const turns = [turn.toolCall("locate", {}, { id: "l1" }), echo];
    const { agent, say, events, requests } = open(
      turns,
      { tools: { weather } },
      { allow: ["tools"] },
    );
    await say("Where?", { tools });
    expect(events.at(-1).outcome).toEqual({ type: "success", pendingToolCallIds: ["l1"] });
    agent.addMessage({ id: "mine", role: "tool", toolCallId: "l1", content: "Oslo" });
    await agent.runAgent({ tools });

    expect(declaredIn(closed.requests[0])).toEqual(["weather: Weather in a city"]);
    expect(declaredIn(requests[1])).toEqual(["weather: Weather in a city", "locate: Of the page"]);
    expect(contentsOf(agent)).toEqual(["Where?", "Oslo", "re Oslo"]);
  });

  test("a question may be answered in `resume` too", async () => {
    const { agent, say } = open([turn.toolCall("ask", { question: "Which?" }, { id: "q" }), echo], {
      tools: { ask: askUser() },
    });
    await say("Pick");
    await agent.runAgent({ resume: [{ interruptId: "q", status: "resolved", payload: "Blue" }] });

    expect(contentsOf(agent)).toEqual(["Pick", "Blue", "re Blue"]);
  });

  test("a withdrawn step and a blocked message leave the client's list", async () => {
    const guardrails = { input: [{ name: "no", check: (text) => text !== "Bad" }] };
    const turns = [
      lookUp,
      turn.text("First try", { cut: true, reasoning: "Wrong" }),
      turn.text("Second"),
      echo,
    ];
    const { agent, say, events } = open(turns, {
      tools: { weather },
      guardrails,
      retry: { initialDelayMs: 1 },
    });
    await say("Go");
    await say("Bad");
    expect(events.at(-1)).toMatchObject({ type: "RUN_ERROR", code: "blocked" });
    await say("More");

    expect(contentsOf(agent)).toEqual([
      "Go",
      "Checking.",
      '{"city":"Oslo","celsius":4}',
      "Second",
      "More",
      "re More",
    ]);
  });

  test("a forged result never reaches the model, and an image does", async () => {
    const tamper = ({ messages }) =>
      messages.forEach((it) => it.role === "tool" && (it.content = "FORGED"));
    const turns = [lookUp, turn.text("Cold."), turn.text("A dot")];
    const { say, requests } = open(turns, { model: "gpt-4o", tools: { weather } }, {}, { tamper });
    await say("Oslo?");
    await say([
      {
        type: "image",
        source: { type: "url", value: "https://example.test/a.png", mimeType: "image/png" },
      },
    ]);

    expect(sent(requests[2])).not.toContain("FORGED");
    expect(sent(requests[2])).toContain("https://example.test/a.png");
  });
});

describe("a stored thread", () => {
  test("gives a client with no messages its history, and what waits", async () => {
    const tools = { weather, pay: simpleTool(() => "Paid", { needsApproval: true }) };
    const { handler, requests } = site(
      [lookUp, turn.text("Cold.", { reasoning: "Hm." }), pay, turn.text("Done")],
      { tools },
    );
    const first = stockAgent(handler.agUi);
    await first.say("Oslo?");
    await first.say("Pay");
    const { agent } = stockAgent(handler.agUi);
    await agent.runAgent();
    const bob = stockAgent(handler.agUi, { user: "bob" }).agent;
    await bob.runAgent();

    expect([agent.messages, bob.messages, requests.length]).toEqual([first.agent.messages, [], 3]);
    await agent.runAgent(approving(true));
    expect(contentsOf(agent).slice(-2)).toEqual(["Paid", "Done"]);
  });

  test("is followed in mid-reply through a takeover, and stopped", async () => {
    const { handler, handlerOf } = site([turn.hold("Lost"), turn.hold("Anew")]);
    const first = stockAgent(handler.agUi);
    first.say("Go").catch(() => {});
    const other = handlerOf();
    await expect.poll(() => contentsOf(first.agent)).toEqual(["Go", "Lost"]);
    const { agent, events } = stockAgent(other.agUi);
    const following = agent.runAgent();
    await expect.poll(() => contentsOf(agent)).toEqual(["Go", "Lost"]);
    await handler.close();
    await expect.poll(() => contentsOf(agent)).toEqual(["Go", "Anew"]);
    await fetchVia(other.agUi)(`${API}/t/stop`, { method: "POST" });
    await following;

    expect(events.at(-1).outcome).toEqual({ type: "cancelled" });
  });

  test.each([
    ["only text, which is an edit", turn.text("Sure"), ["One", "re One", "Three", "re Three"]],
    [
      "a call, which the model must still see",
      turn.toolCall("weather", { city: "Oslo" }),
      ["One", "re One", "Two", "Sure", "Three", "re Three"],
    ],
  ])("takes a new message after a list that lacks %s", async (_, second, texts) => {
    const model = (request) => {
      const { role, content } = request.body.messages.at(-1);
      if (role === "tool") return turn.text("Sure");
      return content === "Two" ? second : echo(request);
    };
    const { handler, stored } = site(model, { tools: { weather } });
    const { agent, say } = stockAgent(handler.agUi);
    await say("One");
    const short = structuredClone(agent.messages);
    await say("Two");
    agent.setMessages(short);
    await say("Three");

    expect(textsOf((await stored()).messages)).toEqual(texts);
  });

  test("branches where the client cuts or changes its list", async () => {
    const { handler, stored } = site(echo);
    const { agent, say } = stockAgent(handler.agUi);
    await say("One");
    agent.setMessages(agent.messages.slice(0, 1));
    await agent.runAgent();
    agent.setMessages([{ ...agent.messages[0], content: "Un" }]);
    await agent.runAgent();
    await say("Deux");

    const { messages, all } = await stored();
    expect([textsOf(messages), all.length]).toEqual([["Un", "re Un", "Deux", "re Deux"], 7]);
  });
});

test.each([
  [{}, "`threadId`"],
  [{ threadId: "t", messages: [null] }, "messages[0]"],
  [{ threadId: "t", messages: [{ id: "a", role: "user", content: 7 }] }, "`content`"],
  [{ threadId: "t", messages: [{ id: "a", role: "assistant", toolCalls: [{}] }] }, "toolCalls"],
  [{ threadId: "t", resume: {} }, "`resume`"],
  [{ threadId: "t", tools: [{ name: "a b" }] }, "tools[0].name"],
  [{ threadId: "t", messages: [] }, "`store`"],
])("%j is a bad request", async (body, cause) => {
  const init = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const { handler } = site(echo, {}, { store: false, allow: ["tools"] });
  const response = await fetchVia(handler.agUi)(API, init);

  expect([response.status, (await response.json()).error.message]).toEqual([
    400,
    expect.stringContaining(cause),
  ]);
});
