import { join } from "node:path";
import { createAgent, createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { askUser, subagent } from "millrace/tools";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { cache } from "../../scripts/lib/paths.mjs";
import { startPeer } from "../remote/peers/start.js";
import { agUiRun, agUiStreams, aiSdkStreams } from "../remote/streams.js";
import { backend, chatOn, sse } from "../remote/support.js";
import type { Server } from "../support/server.js";
import { expectToCompile } from "../support/tsc.js";
import { useRemoteChat } from "./remote-chat.js";

const openChat = useRemoteChat();
let server: Server;
beforeAll(async () => void (server = await startPeer("sdks", "sdks.mjs")), 600_000);
afterAll(() => server?.close());

async function ask(path: string, body: object) {
  const response = await fetch(server.url + path, { method: "POST", body: JSON.stringify(body) });
  const reply = await response.json();
  expect(reply.error).toBeUndefined();
  return reply;
}

/** Without our status and notes, and the metadata that holds nothing else. */
function withoutOurFields(message: object) {
  return JSON.parse(JSON.stringify({ ...message, status: undefined }), (key, value) => {
    const isEmpty = /^(toolM|m)etadata$/.test(key) && Object.keys(value).length === 0;
    return key === "millrace" || isEmpty ? undefined : value;
  });
}

describe("the AI SDK", () => {
  test("has types and helpers that fit ours", () => {
    const paths = { ai: [join(cache, "peers/sdks/node_modules/ai/dist/index.d.ts")] };
    expectToCompile("migrated-app", "tests/types/migrated-app.ts", { paths });
  });

  test.for(Object.keys(aiSdkStreams))(
    "makes the same message of the %s stream, and accepts ours",
    async (name) => {
      const chunks = aiSdkStreams[name];
      const chat = chatOn({ protocol: "ai-sdk", ...backend([sse(...chunks, "[DONE]")]) });
      await chat.sendMessage("Hi");
      const { messages } = chat.getState();
      expect(withoutOurFields(messages[1])).toEqual(await ask("/ai/read", { chunks, messages }));
    },
  );

  test("accepts the messages of a local agent, and drops none of our fields", async () => {
    const inputSchema = { type: "object" };
    const child = mockModel([turn.text("Found")], { strict: true });
    const settings = { model: "claude-test", baseURL: "/v1", retry: false };
    const tools = {
      fine: { inputSchema, execute: () => 1 },
      broken: { inputSchema, execute: () => Promise.reject(new Error("No")) },
      pay: { inputSchema, needsApproval: true, execute: () => 1 },
      ask: askUser(),
      scout: subagent({ agent: createAgent({ ...settings, fetch: child }), description: "" }),
    };
    const calls = [
      { name: "fine" },
      { name: "broken" },
      { name: "fine", input: "{" },
      { name: "scout", input: { task: "Look" } },
      { name: "ask", input: { question: "Which?" } },
      ...Array(2).fill({ name: "pay" }),
    ];
    const fetch = mockModel(
      [
        turn.toolCalls(calls, { reasoning: "Hm", text: "Working" }),
        turn.text("Cut sh", { cut: true }),
      ],
      { strict: true },
    );
    const chat = createChat({ agent: createAgent({ ...settings, fetch, tools }) });
    const expectValid = async () => {
      const { messages } = chat.getState();
      const withoutStatus = messages.map((message) => ({ ...message, status: undefined }));
      expect((await ask("/ai/validate", { messages })).messages).toEqual(withoutStatus);
    };

    await chat.sendMessage({ text: "Go", files: [{ url: "data:,a", mediaType: "text/plain" }] });
    const [question, first, second] = chat.getState().pending;
    await expectValid();
    await chat.addToolOutput({ toolCallId: question.toolCallId, output: "B" });
    await chat.addToolApprovalResponse({ id: first.id, approved: true });
    await expectValid();
    await chat.addToolApprovalResponse({ id: second.id, approved: false, reason: "Enough" });
    expect(chat.getState().status).toBe("error");
    await expectValid();
  });

  test("keeps the spans of our sources", async () => {
    const span = { start: 0, end: 2 };
    const afterStep = ({ addSource }) =>
      [{ url: "/a" }, { title: "B" }].forEach((it) => addSource({ ...it, span }));
    const fetch = mockModel([turn.text("Yes")], { strict: true });
    const { messages } = await createAgent({
      model: "m",
      baseURL: "/v1",
      fetch,
      hooks: { afterStep },
    }).send("Hi");
    const { parts } = (await ask("/ai/validate", { messages })).messages[1];
    expect(parts.slice(2).map((part) => part.providerMetadata)).toEqual(
      Array(2).fill({ millrace: { spans: [span] } }),
    );
  });

  test("gives its model an object for a call that was cut during its input", async () => {
    const call = { toolCallId: "c", toolName: "weather" };
    const cut = sse(
      { type: "tool-input-start", ...call },
      { type: "tool-input-delta", ...call, inputTextDelta: '{"ci' },
    );
    const { fetch, requests } = backend(() => cut);
    const chat = chatOn({ protocol: "ai-sdk", fetch });
    await chat.sendMessage("One");
    await chat.sendMessage("Two");
    const [, reply] = await ask("/ai/convert", requests[1].body);
    expect(reply.content).toEqual([{ type: "tool-call", ...call, input: {} }]);
  });

  test("serves tools, approvals, client tools and regenerate to Chromium", async () => {
    const chat = await openChat({ protocol: "ai-sdk", url: `${server.url}/ai/chat` });
    await chat.act("sendMessage", "weather");
    await chat.act("regenerate");
    for (const approved of [true, false]) {
      await chat.act("sendMessage", "pay");
      await chat.act("addToolApprovalResponse", {
        id: (await chat.state()).pending[0].id,
        approved,
      });
    }
    await chat.act("sendMessage", "locate");
    await chat.act("addToolOutput", {
      toolCallId: (await chat.state()).pending[0].toolCallId,
      output: "Oslo",
    });
    expect((await chat.transcript()).filter((line) => line.startsWith("assistant"))).toEqual([
      "assistant: [tool-weather output-available] | Got rain",
      "assistant: [tool-pay output-available] | Got paid",
      expect.stringMatching(/^assistant: \[tool-pay output-denied\] \| Got .*denied/),
      "assistant: [tool-locate output-available] | Got Oslo",
    ]);
  });
});

describe("AG-UI", () => {
  test.for(Object.keys(agUiStreams))(
    "has the messages and state that we post after the %s stream",
    async (name) => {
      const events = agUiStreams[name];
      const { fetch, requests } = backend([sse(...events), sse(...agUiRun([]))]);
      const chat = chatOn({ protocol: "ag-ui", fetch });
      await chat.sendMessage({ id: "u", parts: [{ type: "text", text: "Hi" }] });
      await chat.sendMessage("Next");
      const { messages, state } = requests[1].body;
      const theirs = await ask("/ag-ui/read", {
        events,
        initialMessages: requests[0].body.messages,
      });
      const byId = (list: { id: string }[]) =>
        name === "snapshot" ? list.toSorted((a, b) => a.id.localeCompare(b.id)) : list;
      // After a snapshot, the reference client leaves a message that it already had where it was.
      expect(byId(messages.slice(0, -1))).toEqual(byId(theirs.messages));
      expect(state).toEqual(theirs.state);
    },
  );

  test("serves a client tool and shared state to Chromium", async () => {
    const tools = { locate: { inputSchema: { type: "object" } } };
    const chat = await openChat({ protocol: "ag-ui", url: `${server.url}/ag-ui/agent`, tools });
    await chat.act("sendMessage", "Where?");
    await chat.act("addToolOutput", {
      toolCallId: (await chat.state()).pending[0].toolCallId,
      output: "Oslo",
    });
    expect(await chat.transcript()).toEqual([
      "user: Where?",
      "assistant: [tool-locate output-available] | Got Oslo",
    ]);
    expect((await chat.state()).appState).toEqual({ runs: 2 });
  });
});
