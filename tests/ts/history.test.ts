// What was read or written of a message is kept, so that a turn costs little more than what is new.
// That must change nothing that is sent.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { turn } from "millrace/testing";
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { DIALECTS, roundTrip, sent, setUp, simpleTool } from "../support/agent.js";
import { loadKeeping } from "../support/keeping.js";

beforeAll(loadKeeping);
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

const text = (words) => ({ type: "text", text: words });
const table = {
  type: "file",
  mediaType: "text/csv",
  url: `data:text/csv;base64,${btoa("a,b\n".repeat(9_000))}`,
};

function historyOf(length, name = "m") {
  const reply = (at) => [
    { type: "step-start" },
    { type: "reasoning", text: "Look it up." },
    {
      type: "tool-look",
      toolCallId: `earlier${at}`,
      state: "output-available",
      input: { at },
      output: { found: `"Row" ${at} 😀\n`.repeat(100) },
    },
    { type: "step-start" },
    text(`Answer ${at}. `.repeat(at === 3 ? 3_000 : 20)),
  ];
  return Array.from({ length }, (_, at) => ({
    id: `${name}${at}`,
    role: at % 2 ? "assistant" : "user",
    parts: at % 2 ? reply(at) : [text(`Question ${at}?`)],
  }));
}

/** The characters that are copied into wasm during an action. The mock's replies count too. */
async function copiedDuring(action) {
  const encode = vi.spyOn(TextEncoder.prototype, "encode");
  await action();
  const count = encode.mock.calls.reduce((sum, [given = ""]) => sum + given.length, 0);
  encode.mockRestore();
  return count;
}

/** Every way in which a chat's history changes. Gives the bodies of its requests. */
async function converse(options) {
  let count = 0;
  const next = () =>
    ++count % 3
      ? turn.text(`Reply ${count}`)
      : turn.toolCalls([{ name: "look", input: { count }, id: `call${count}` }]);
  const tools = { look: simpleTool(() => "A cat. ".repeat(500)) };
  const { agent, requests } = setUp(next, { ...options, tools, promptCache: true });
  const chat = createChat({ agent, messages: historyOf(40) });
  await chat.sendMessage("One");
  await chat.sendMessage({ text: "Two", files: [table] });
  await chat.sendMessage("Three");
  await chat.regenerate();
  await chat.editMessage("m20", "Shorter");
  await chat.sendMessage("Four");
  chat.switchBranch("m20");
  await chat.setModel("claude-sonnet-5");
  await chat.sendMessage("Five");
  chat.setMessages((messages) => messages.slice(6));
  await chat.sendMessage("Six");
  expect(chat.getState().error).toBeUndefined();
  return requests.map(sent);
}

describe("a chat sends what it would if its history were read anew for each request", () => {
  // No part is like any that came before, so nothing can have been kept.
  let count = 0;
  const marked = (message) => ({
    ...message,
    parts: message.parts.map((part) => ({ ...part, count })),
  });
  const hooks = { transformMessages: (messages) => (count++, messages.map(marked)) };

  test.each(DIALECTS)("to %s", async (dialect) => {
    const bodies = await converse({ dialect });
    expect(bodies.length).toBeGreaterThan(8);
    expect(bodies).toEqual(await converse({ dialect, hooks }));
  });

  test("with compaction", async () => {
    const compaction = { contextWindow: 25_000 };
    const bodies = await converse({ compaction });
    expect(bodies.join()).toContain("removed to save space");
    expect(bodies).toEqual(await converse({ compaction, hooks }));
  });
});

describe("the core is given only what is new", () => {
  const answering = (options?) => setUp(() => turn.text("Yes"), options);

  test("in a later turn, though another chat has run meanwhile", async () => {
    const { agent, requests } = answering();
    const [chat, other] = ["a", "b"].map((name) =>
      createChat({ agent, messages: historyOf(200, name) }),
    );
    const first = await copiedDuring(() => chat.sendMessage("One"));
    await other.sendMessage("Hello");
    expect(await copiedDuring(() => chat.sendMessage("Two"))).toBeLessThan(first / 20);
    expect(sent(requests[2])).toContain("Answer 199.");
  });

  test("in each step of a long run", async () => {
    const copiedIn = (steps) => {
      const turns = [...Array(steps).fill(turn.toolCall("look")), turn.text("Done")];
      const tools = { look: simpleTool(() => "A cat. ".repeat(500), { polls: true }) };
      return copiedDuring(() => setUp(turns, { tools, maxSteps: 999 }).agent.send("Go"));
    };
    expect(await copiedIn(100)).toBeLessThan(11 * (await copiedIn(10)));
  });

  test("in the first turn of a page, which reads its history ahead and sends nothing", async () => {
    const system = vi.fn(() => "Be brief.");
    const { agent, requests } = answering({ system });
    const cold = await copiedDuring(() =>
      answering().agent.send("One", { messages: historyOf(200) }),
    );
    vi.stubGlobal("document", new EventTarget());
    const chat = createChat({ agent, messages: historyOf(200, "page") });
    const abort = vi.spyOn(AbortController.prototype, "abort");
    chat.subscribe(() => {});
    // Reading ahead ends where the request would be sent.
    await vi.waitUntil(() => abort.mock.calls.length > 0);
    expect([requests.length, system.mock.calls.length]).toEqual([0, 0]);
    expect(await copiedDuring(() => chat.sendMessage("One"))).toBeLessThan(cold / 20);
    expect(sent(requests[0])).toContain("Answer 199.");
  });

  test("but the conversations that were used longest ago make way", async () => {
    const { agent, requests } = answering();
    const chats = Array.from({ length: 5 }, (_, at) => {
      const parts = [text(`${at} `.repeat(2 ** 20))];
      return createChat({
        agent,
        messages: [{ id: `large${at}`, role: "user", parts }, ...historyOf(40)],
      });
    });
    const first = await copiedDuring(() => chats[0].sendMessage("One"));
    for (const chat of chats.slice(1)) await chat.sendMessage("One");
    expect(await copiedDuring(() => chats[4].sendMessage("Two"))).toBeLessThan(first / 10);
    expect(await copiedDuring(() => chats[0].sendMessage("Two"))).toBeGreaterThan(first);
    expect(requests.at(-1).body.messages[0].content).toHaveLength(2 ** 21);
  });
});

test("a request that the core could not read leaves nothing behind", async () => {
  let temperature = 0.5;
  const { agent, requests } = setUp(() => turn.text("Yes"), {
    system: () => (temperature === 0.5 ? "Be brief." : temperature),
  });
  const chat = createChat({ agent, messages: historyOf(40) });
  await chat.sendMessage("One");
  temperature = 1;
  await chat.editMessage("m20", "Shorter");
  expect(chat.getState().error.code).toBe("invalid_options");
  temperature = 0.5;
  await chat.sendMessage("Two");
  expect(sent(requests[1])).toMatch(/Answer 19\..*Shorter.*Two/);
  expect(sent(requests[1])).not.toContain("Question 20");
});

describe.each(["local", "ai-sdk", "ag-ui", "millrace"])("a %s agent", (protocol) => {
  function recorded() {
    const bodies = [];
    const fetch = async (_, { body }) => {
      bodies.push(body);
      return new Response("No", { status: 400 });
    };
    const agent =
      protocol === "local"
        ? setUp([], { fetch }).agent
        : connect({ protocol, url: "/chat", fetch });
    return { agent, bodies };
  }

  test("sends a message that the app has changed in place, and handed in again", async () => {
    const { agent, bodies } = recorded();
    const messages = historyOf(40);
    const chat = createChat({ agent, messages });
    await chat.sendMessage("One");
    messages[1].parts[2].output.found = "First change";
    chat.setMessages([...chat.getState().messages]);
    await chat.sendMessage("Two");
    messages[1].parts[2].output.found = "Second change";
    await agent.send("Three", { messages }).catch(() => {});
    expect(bodies.map((body) => /\w+ change/.exec(body)?.[0])).toEqual([
      undefined,
      "First change",
      "Second change",
    ]);
  });

  test("does not write an unchanged message again", async () => {
    const { agent, bodies } = recorded();
    const messages = roundTrip(historyOf(40));
    const toJSON = vi.fn(() => "Counted");
    messages[1].parts[2].output = { toJSON };
    const chat = createChat({ agent, messages });
    await chat.sendMessage("One");
    toJSON.mockClear();
    await chat.sendMessage("Two");
    expect(toJSON).not.toHaveBeenCalled();
    expect(JSON.stringify(JSON.parse(bodies[1]))).toMatch(/Counted.*One.*Two/);
  });
});
