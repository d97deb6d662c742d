// Every action on every protocol. It works if `state.abilities` says so, and is refused otherwise.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { describe, expect, onTestFinished, test } from "vitest";
import { idle, reply, until } from "./mastra-server.js";
import { backend, chatOn, Feed, transcriptOf } from "./support.js";

const mastraRecords = {
  text: (id) => [{ type: "agent_start" }, { type: "message_start", message: reply(id, "Text") }],
  end: [{ type: "agent_end", reason: "complete" }],
  failure: [
    { type: "error", error: "Down" },
    { type: "agent_end", reason: "error" },
  ],
  approval: (toolCallId) => [{ type: "tool_approval_required", toolCallId, toolName: "pay" }],
};
const handlerDone = (status) => [{ type: "run.done", result: { status } }];
const handlerRecords = (always) => ({
  text: (partId) => [
    { type: "run.start", offer: { always } },
    { type: "text.delta", partId, text: "Text" },
  ],
  end: handlerDone("complete"),
  failure: handlerDone("error"),
  approval: (toolCallId) => [
    { type: "tool.input.done", toolCallId, toolName: "pay", input: {} },
    { type: "approval.requested", toolCallId, toolName: "pay" },
    ...handlerDone("paused"),
  ],
});
const noBranches = ["edit", "regenerate", "retry"];

/** What each backend sends, and the abilities that it lacks. */
const backends = {
  millrace: { ...handlerRecords(true), lacks: ["steer"] },
  "millrace, without always": { ...handlerRecords(false), lacks: ["steer", "always"] },
  "ai-sdk": {
    text: (id) => [{ type: "text-delta", id, delta: "Text" }],
    end: [{ type: "finish" }],
    failure: [{ type: "error", errorText: "Down" }],
    approval: (toolCallId) => [
      { type: "tool-input-available", toolCallId, toolName: "pay", input: {} },
      { type: "tool-approval-request", toolCallId, approvalId: toolCallId },
      { type: "finish" },
    ],
    lacks: ["steer"],
  },
  "ag-ui": {
    text: (messageId) => [{ type: "TEXT_MESSAGE_CONTENT", messageId, delta: "Text" }],
    end: [{ type: "RUN_FINISHED" }],
    failure: [{ type: "RUN_ERROR", message: "Down" }],
    approval: (id) => [
      { type: "TOOL_CALL_CHUNK", toolCallId: id, toolCallName: "pay", delta: "{}" },
      {
        type: "RUN_FINISHED",
        outcome: { type: "interrupt", interrupts: [{ id, toolCallId: id }] },
      },
    ],
    lacks: ["steer"],
  },
  selectools: {
    text: () => [{ type: "chunk", content: "Text" }],
    end: [{ type: "result", output: "Text" }],
    failure: [{ type: "error", error: "Down" }],
    lacks: [...noBranches, "steer", "files", "filesWhileBusy", "always", "setMode", "setModel"],
  },
  "mastra-turn": {
    ...mastraRecords,
    lacks: [...noBranches, "steer", "import", "export", "setMode"],
  },
  "mastra, 1.52": {
    ...mastraRecords,
    lacks: [...noBranches, "changeQueue", "filesWhileBusy", "import", "export"],
  },
  "mastra, 1.82": { ...mastraRecords, lacks: [...noBranches, "changeQueue", "import", "export"] },
};

describe.for(Object.keys(backends))("%s", (name) => {
  const [protocol] = name.split(",");
  const records = backends[name];
  const files = [{ mediaType: "image/gif", url: "data:image/gif;base64,R0lGODlh" }];

  /** A chat whose first reply has begun. */
  async function replying(chatOptions = {}) {
    let feed;
    let count = 0;
    const server = backend(({ url, method }) => {
      const route = url.split("/").at(-1);
      if (route === "sessions")
        return JSON.stringify(name.endsWith("82") ? { sessionId: "me" } : {});
      if (route === "messages" && method === "POST") feed.send(...records.text(`m${++count}`));
      if (route === "follow-up") feed.send({ type: "follow_up_queued", count: 1 });
      if (route !== "stream") return "{}";
      feed = new Feed();
      return protocol === "mastra" ? feed : feed.send(...records.text(`m${++count}`));
    });
    const options = { protocol, url: "http://backend.test/stream", resourceId: "me", ...server };
    const chat = chatOn(options, chatOptions);
    void chat.sendMessage({ id: "u", parts: [{ type: "text", text: "Hi" }] });
    await until(() => chat.getState().status === "streaming");
    return {
      chat,
      options,
      /** Sends records, and ends the response unless more of the run would follow on it. */
      async send(sent) {
        feed.send(...sent);
        if (!protocol.startsWith("mastra") || (protocol === "mastra-turn" && sent === records.end))
          feed.end();
        await idle();
      },
      turns: () => count,
      posted: (text) => until(() => JSON.stringify(server.requests).includes(text)),
    };
  }

  const actions = {
    async edit({ chat, send, posted }) {
      await send(records.end);
      await act(
        () => chat.editMessage("u", "Edited"),
        () => posted("Edited"),
      );
    },
    async regenerate({ chat, send, turns }) {
      await send(records.end);
      await act(
        () => chat.regenerate(),
        () => until(() => turns() === 2),
      );
    },
    async retry({ chat, send, turns }) {
      await send(records.failure);
      await act(
        () => chat.resumeStream(),
        () => until(() => turns() === 2),
      );
    },
    async steer({ options, posted }) {
      const agent = connect(options);
      onTestFinished(agent.dispose);
      const run = agent.stream("Hi");
      await act(
        () => run.steer("Left"),
        () => posted("Left"),
      );
    },
    async changeQueue({ chat, send, posted }) {
      for (const text of ["Removed", "Hurried"]) void chat.sendMessage(text);
      await until(() => chat.getState().queue.length > 0);
      const [first, second] = chat.getState().queue;
      const refusal = await (async () => chat.removeQueued(first.id))().catch((error) => error);
      await act(
        () => chat.sendQueued((second ?? first).id),
        () => posted("Hurried"),
      ).finally(() => {
        expect(refusal?.code).toBe(
          chat.getState().abilities.changeQueue ? undefined : "unsupported",
        );
      });
      await send(records.end);
      expect(transcriptOf(chat).join()).not.toContain("Removed");
    },
    async files({ chat, send, posted }) {
      await send(records.end);
      await act(
        () => chat.sendMessage({ text: "Look", files }),
        () => posted("R0lGODlh"),
      );
    },
    async filesWhileBusy({ chat, send, posted }) {
      await act(
        () => chat.sendMessage({ text: "Look", files }),
        () => send(records.end).then(() => posted("R0lGODlh")),
      );
    },
    async import({ chat }) {
      await chat.importThread(
        JSON.stringify([{ id: "i", role: "user", parts: [{ type: "text", text: "Old" }] }]),
      );
      expect(transcriptOf(chat)).toEqual(["user: Old"]);
    },
    async export({ chat }) {
      expect(await chat.exportThread()).toContain("Hi");
    },
    async setMode({ chat, send, posted }) {
      await send(records.end);
      await chat.setMode("plan-mode");
      await act(
        () => chat.sendMessage("Next"),
        () => posted("plan-mode"),
      );
    },
    async setModel({ chat, send, posted }) {
      await send(records.end);
      await chat.setModel("other-model");
      await act(
        () => chat.sendMessage("Next"),
        () => posted("other-model"),
      );
    },
  };

  test("says which abilities it lacks", async () => {
    const { abilities } = (await replying()).chat.getState();
    expect(Object.keys(abilities).sort()).toEqual([...Object.keys(actions), "always"].sort());
    expect(
      Object.keys(abilities)
        .filter((it) => !abilities[it])
        .sort(),
    ).toEqual([...records.lacks].sort());
  });

  test.for(Object.keys(actions))("%s works or is refused", async (ability) => {
    const done = actions[ability](await replying());
    if (!records.lacks.includes(ability)) return done;
    await expect(done).rejects.toMatchObject({ code: "unsupported" });
  });

  // A handler that allows it asks no more, and selectools never asks.
  if (name === "millrace" || name === "selectools") return;

  test("always covers the next call, or a notice says that it does not", async () => {
    const { chat, send } = await replying();
    await send(records.approval("first"));
    void chat.addToolApprovalResponse({ id: "first", approved: true, always: true });
    await until(() => chat.getState().status === "streaming");
    await send(records.approval("second"));
    const isLacking = records.lacks.includes("always");
    expect(chat.getState().pending).toHaveLength(isLacking ? 1 : 0);
    expect(chat.events.filter(({ type }) => type === "notice")).toHaveLength(isLacking ? 1 : 0);
  });
});

/** Rejects if the action does, and resolves when it has had its effect. Its run may never end. */
async function act(action, effect) {
  let refusal;
  (async () => action())().catch((error) => (refusal = error));
  for (let turn = 0; turn < 5; turn++) await idle();
  if (refusal) throw refusal;
  await effect();
}

describe("resuming when there is nothing to resume", () => {
  const say = (id, role) => ({ id, role, parts: [{ type: "text", text: id }] });

  test.for([
    ["ai-sdk", []],
    ["ai-sdk", [say("u", "user")]],
    ["ai-sdk", [say("u", "user"), say("a", "assistant")]],
    ["mastra", []],
  ])("does nothing on %s, with %j", async ([protocol, messages]) => {
    const heard = [];
    const hear = (value) => heard.push(value);
    const { fetch } = backend(({ url }) => {
      if (protocol === "ai-sdk") return new Response(null, { status: 204 });
      return url.endsWith("stream") ? new Feed() : "{}";
    });
    const agent = connect({ protocol, url: "/api", resourceId: "me", fetch, onEvent: hear });
    const chat = createChat({ agent, messages, resume: true, onFinish: hear, onEvent: hear });
    onTestFinished(chat.dispose);
    const statuses = new Set();
    chat.subscribe(({ status }) => statuses.add(status));
    await chat.settled();
    expect([heard, [...statuses], chat.getState().messages]).toEqual([[], ["ready"], messages]);
  });

  test("a 204 keeps the error, and a 404 leaves a complete reply complete", async () => {
    const messages = [say("u", "user"), { ...say("a", "assistant"), status: "complete" }];
    const answers = [
      new Response("No route", { status: 404 }),
      new Response(null, { status: 204 }),
    ];
    const chat = chatOn({ protocol: "ai-sdk", ...backend(answers) }, { messages });
    await chat.resumeStream();
    await chat.resumeStream();
    expect(chat.getState()).toMatchObject({
      status: "error",
      error: { code: "not_found" },
      messages,
    });
  });

  test("a message that is sent meanwhile waits for the answer, whatever whenBusy says", async () => {
    let answer;
    const server = backend(({ method }) =>
      method === "GET" ? new Promise((resolve) => (answer = resolve)) : new Feed(),
    );
    const chat = chatOn({ protocol: "ai-sdk", ...server }, { whenBusy: "drop" });
    void chat.resumeStream();
    await until(() => answer);
    void chat.sendMessage("Hi");
    answer(new Response(null, { status: 204 }));
    await until(() => server.requests.length === 2);
    expect(transcriptOf(chat)).toEqual(["user: Hi"]);
  });
});
