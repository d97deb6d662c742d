// The traps that the recordings hold are tested with them, in corpus.test.ts.

import { connect } from "millrace/remote";
import { afterEach, describe, expect, test, vi } from "vitest";
import { idle, mastraChat, prompt, reply, started, until } from "./mastra-server.js";
import { backend, chatOn, Feed, partsOf, transcriptOf } from "./support.js";

const call = { toolCallId: "c", toolName: "pay", args: { cents: 5 } };
const gate = { type: "tool_approval_required", ...call };
const end = (reason = "complete") => ({ type: "agent_end", reason });
const whole = (...parts: string[]) => ({ type: "message_update", message: reply("m", ...parts) });
const delta = (delta: string) => ({
  type: "message_update",
  id: "m",
  event: { type: "text-delta", delta },
});
const unsupported = { code: "unsupported" };

async function running(protocol: "mastra" | "mastra-turn", options = {}) {
  const server = mastraChat(protocol, options);
  const feed = await server.say("Hi");
  const send = (...events: unknown[]) => (feed.send(...events), idle());
  await send(...started("Hi"));
  return { ...server, feed, send, state: server.chat.getState };
}

afterEach(() => void (vi.useRealTimers(), vi.unstubAllGlobals()));

test("merges the echo into the message on show, and sends files", async () => {
  const { chat, posts, feeds } = mastraChat("mastra");
  void chat.sendMessage({ text: "Hi", files: [{ url: "data:,a", mediaType: "text/plain" }] });
  await until(() => posts().length);
  const [{ id }] = chat.getState().messages;
  feeds[0].send(...started("Hi"), { type: "message_end", message: prompt("echo-Hi", "Hi") });
  await idle();
  expect(chat.getState().messages.map((message) => message.id)).toEqual([id]);
  expect(posts()).toEqual([
    ["messages", { message: "Hi", files: [{ data: "data:,a", mediaType: "text/plain" }] }],
  ]);
});

test("shows input, progress, exits and the events that no recording holds", async () => {
  const { chat, send, state } = await running("mastra");
  await send(
    { type: "tool_input_start", ...call },
    { type: "tool_input_delta", ...call, argsTextDelta: '{"to":"An' },
  );
  expect(partsOf(chat)).toMatchObject([{ state: "input-streaming", input: { to: "An" } }]);
  await send({ type: "tool_start", ...call }, { type: "tool_update", ...call, partialResult: 1 });
  expect(partsOf(chat)).toMatchObject([{ output: 1, preliminary: true }]);
  await send(
    { type: "command_exit", ...call, exitCode: 2 },
    { type: "thread_owner_changed", threadId: "t", toOwnerId: "other" },
    { type: "task_complete_evaluation", payload: { passed: false, reason: "No tests." } },
    { type: "om_reflection_start" },
    { type: "display_state_changed", displayState: { modifiedFiles: { "a.txt": {} } } },
    { type: "display_state_changed", displayState: { modifiedFiles: {}, activeTools: {} } },
  );
  expect(state()).toMatchObject({
    shell: { c: { chunks: [], exitCode: 2 } },
    threads: [{ id: "t", ownerId: "other" }],
    notices: [{ text: "The task is not complete yet. No tests." }],
    memory: { status: "reflecting" },
    workspace: { modifiedFiles: ["a.txt"] },
  });
  await send(end());
  expect(partsOf(chat)).toMatchObject([{ state: "output-error" }]);
});

test("caps notices and shell output, keeping the end", async () => {
  const { send, state } = await running("mastra");
  const output = (output: string) => ({ type: "shell_output", ...call, output });
  await send({ type: "tool_start", ...call }, output("x".repeat(300_000)), output("last"));
  await send(...Array.from({ length: 150 }, (_, index) => ({ type: "info", message: `${index}` })));
  const { notices, shell } = state();
  expect([notices.length, notices[0].text, notices[99].text]).toEqual([
    100,
    "Earlier notices were cut.",
    "149",
  ]);
  const kept = shell.c.chunks.map(({ text }) => text).join("");
  expect([shell.c.truncated, kept.slice(-6)]).toEqual([true, "xxlast"]);
  expect(kept.length).toSatisfy((length) => length > 250_000 && length <= 2 ** 18);
});

test.for(["aborted", "complete"])(
  "a run that ends as %s settles a child's call",
  async (reason) => {
    const { send, state } = await running("mastra");
    const inner = { type: "subagent_tool_start", ...call, subToolName: "find", subToolArgs: {} };
    await send({ type: "tool_start", ...call }, inner, end(reason));
    expect(state().subagents.c).toMatchObject({
      status: "aborted",
      tools: [{ state: "output-error" }],
    });
  },
);

test("a running sub-agent's finished calls and a terminal are in the message", async () => {
  const { chat, send, state } = await running("mastra");
  const inner = { ...call, subToolName: "find" };
  await send(
    { type: "tool_start", ...call },
    { type: "shell_output", ...call, output: "ls" },
    { type: "command_exit", ...call, exitCode: 0 },
    { type: "subagent_text_delta", ...call, textDelta: "Looking" },
    { type: "subagent_tool_start", ...inner, subToolArgs: {} },
    { type: "subagent_tool_end", ...inner, subToolResult: 1 },
    { type: "subagent_tool_start", ...inner, subToolArgs: {} },
  );
  const { shell, subagents, messages } = state();
  expect(partsOf(chat)[0].toolMetadata.millrace).toMatchObject({
    shell: shell.c,
    subagent: subagents.c,
  });
  const reopened = chatOn({ protocol: "ai-sdk" }, { messages }).getState();
  expect(reopened.subagents.c).toMatchObject({
    status: "aborted",
    text: "Looking",
    tools: [{ output: 1 }, { state: "output-error" }],
  });
});

describe("an error event", () => {
  const error = { type: "error", error: { message: "Down" }, retryable: true };

  test("shows at once, and fails the run with its retryable", async () => {
    const { chat, send, state } = await running("mastra");
    await send(whole("A"), error);
    const failure = { message: "Down", retryable: true };
    expect(state()).toMatchObject({ status: "streaming", error: failure });
    await send(end("error"));
    expect(state()).toMatchObject({ status: "error", error: failure, notices: [] });
    expect(chat.events.filter(({ type }) => type === "error")).toHaveLength(1);
  });

  test("stays as a notice if the run goes on", async () => {
    const { send, state } = await running("mastra");
    await send(error, whole("A"), end());
    expect([state().error, state().notices]).toEqual([
      undefined,
      [{ text: "Down", level: "error" }],
    ]);
  });
});

describe("a stored thread", () => {
  async function opened(change) {
    const server = mastraChat("mastra");
    server.stored.session = { threadId: "t" };
    change(server);
    server.chat.subscribe(() => {});
    await server.chat.settled();
    return server.chat;
  }

  test("has its error, sources and goal, the modes' names, and a title", async () => {
    const source = { type: "source", source: { id: "s", url: "https://example.com/", title: "T" } };
    const chat = await opened(({ stored, answers }) => {
      const failed = reply("m", "A", source, { type: "error", error: { message: "Down" } });
      stored.messages = [prompt("u", " Bake\n a tart "), failed];
      stored.threads = [{ id: "t" }];
      answers.goal = () =>
        Response.json({ goal: { objective: "Tart", status: "active", runsUsed: 2 } });
      answers.modes = () => Response.json({ modes: [{ id: "plan", name: "Plan it" }] });
    });
    expect(chat.getState()).toMatchObject({
      error: { message: "Down" },
      messages: [{}, { status: "incomplete", metadata: { millrace: { reason: "error" } } }],
      goal: { objective: "Tart", iteration: 2, verdicts: [] },
      modes: [{ id: "plan", name: "Plan it" }],
      threads: [{ id: "t", title: "Bake a tart" }],
    });
    expect(partsOf(chat)[1]).toMatchObject({ type: "source-url", url: "https://example.com/" });
  });

  test("that is forbidden is an error, and not an empty thread", async () => {
    const chat = await opened(({ answers }) => {
      answers.messages = () => Response.json({ error: "Not yours" }, { status: 403 });
    });
    expect(chat.getState()).toMatchObject({ status: "error", error: { code: "forbidden" } });
  });
});

test.for(["mastra", "mastra-turn"] as const)(
  "%s reads titles again after each untitled run",
  async (protocol) => {
    const server = await running(protocol);
    await server.send({ type: "__thread__", threadId: "t" }, end());
    await until(() => server.state().threads[0].title === "Hi");
    if (protocol === "mastra-turn") server.feed.end();
    server.stored.threads = [{ id: "t", title: "Greetings" }];
    (await server.say("More")).send(...started("More"), end());
    await until(() => server.state().threads[0].title === "Greetings");
  },
);

test.for(["__done__", "a drop"])("a per-turn prompt closes at %s", async (ending) => {
  const { chat, feed, send, state } = await running("mastra-turn");
  await send(gate);
  if (ending === "a drop") feed.break();
  else feed.send({ type: ending });
  await until(() => state().error);
  expect(state().pending).toEqual([]);
  expect(partsOf(chat)[0].toolMetadata.millrace.closed).toBe("not-run");
});

describe("commands", () => {
  test.for([{ ok: true }, { ok: false, reason: "not_pending" }])(
    "a denial that came too late shows the result, after %j",
    async (answer) => {
      const { chat, send, answers, stored, state } = await running("mastra");
      await send(gate);
      stored.session = { running: true };
      answers["tool-approval"] = () => Response.json(answer);
      void chat.addToolApprovalResponse({ id: "c", approved: false });
      await idle();
      await send({ type: "tool_end", ...call, result: 1 }, end());
      expect(state().status).toBe("ready");
      expect(partsOf(chat)).toMatchObject([{ state: "output-available", output: 1 }]);
      expect(partsOf(chat)[0].approval).toBeUndefined();
    },
  );

  test("an approval that came too late shows the denial", async () => {
    const { chat, send, answers, stored } = await running("mastra");
    await send(gate);
    stored.session = { running: true };
    answers["tool-approval"] = () => Response.json({ ok: false, reason: "not_pending" });
    void chat.addToolApprovalResponse({ id: "c", approved: true });
    await idle();
    await send({ type: "tool_end", ...call, denied: true }, end());
    expect(partsOf(chat)).toMatchObject([{ state: "output-denied" }]);
  });

  test("an approval and a follow-up carry body", async () => {
    const body = { requestContext: { tenant: "acme" } };
    const { chat, send, posts } = await running("mastra", { body: () => body });
    await send(gate);
    void chat.addToolApprovalResponse({ id: "c", approved: true });
    await idle();
    await chat.sendMessage("Next");
    expect(posts()).toMatchObject(
      ["messages", "tool-approval", "follow-up"].map((it) => [it, body]),
    );
  });

  test("a follow-up waits in the server's queue, and its run is shown", async () => {
    const { chat, send, posts, state } = await running("mastra");
    await chat.sendMessage("Next");
    await send({ type: "follow_up_queued", count: 1 });
    expect(state().queue).toMatchObject([{ parts: [{ text: "Next" }] }]);
    await send(whole("A"), end(), { type: "follow_up_queued", count: 0 }, ...started("Next"));
    expect(state().queue).toEqual([]);
    expect(transcriptOf(chat)).toEqual(["user: Hi", "assistant: A", "user: Next"]);
    expect(posts()[1]).toEqual(["follow-up", { message: "Next" }]);
  });

  test("steering is posted", async () => {
    const feed = new Feed();
    const server = backend(({ url }) => (url.endsWith("stream") ? feed : "{}"));
    const agent = connect({
      protocol: "mastra",
      url: "http://mastra.test",
      resourceId: "me",
      ...server,
    });
    const run = agent.stream("Hi");
    expect(await run.steer("Left")).toBe(true);
    expect(server.requests.at(-1)).toMatchObject({
      url: "http://mastra.test/sessions/me/steer",
      body: { message: "Left" },
    });
    feed.send(...started("Hi"), end("aborted"));
    expect((await run.result).status).toBe("aborted");
    await until(() => feed.isCancelled);
  });

  test("always allowing a tool answers its later gates", async () => {
    const { chat, send, posts, state } = await running("mastra");
    await send(gate);
    void chat.addToolApprovalResponse({ id: "c", approved: true, always: true });
    await idle();
    await send({ ...gate, toolCallId: "d" });
    expect(state().pending).toEqual([]);
    expect(posts().slice(1)).toEqual([
      ["tool-approval", { toolCallId: "c", approved: true, alwaysAllowCategory: true }],
      ["tool-approval", { toolCallId: "d", approved: true }],
    ]);
  });

  test("a rejected plan carries its feedback, and a stale answer is an error", async () => {
    const { chat, send, posts, answers, state } = await running("mastra");
    await send(
      { type: "tool_suspended", ...call, toolName: "submit_plan", suspendPayload: { plan: "P" } },
      end("suspended"),
    );
    expect(state().pending).toMatchObject([{ kind: "approval", input: { plan: "P" } }]);
    answers["tool-suspension"] = () =>
      Response.json({ ok: false, reason: "no_pending_suspension" });
    await chat.addToolApprovalResponse({ id: "c", approved: false, reason: "Shorter" });
    expect(posts()[1][1].resumeData).toEqual({ action: "rejected", feedback: "Shorter" });
    expect(state().error?.message).toContain("no_pending_suspension");
  });

  test("a new message at a prompt stops the run first, and is not taken for its end", async () => {
    const server = await running("mastra");
    await server.send(gate);
    void server.chat.sendMessage("Instead");
    await idle();
    expect(server.posts().map(([route]) => route)).toEqual(["messages", "abort"]);
    await server.send(end("aborted"));
    await server.send(...started("Instead"), whole("Fine"), end());
    expect(transcriptOf(server.chat).slice(1)).toEqual([
      "assistant: [tool-pay output-error]",
      "user: Instead",
      "assistant: Fine",
    ]);
  });

  test("what a style lacks is unsupported", async () => {
    const { chat, send } = await running("mastra-turn");
    await send(whole("A"), end());
    await expect(chat.setMode("plan")).rejects.toMatchObject(unsupported);
    await expect(chat.regenerate()).rejects.toMatchObject(unsupported);
  });

  test("renaming another thread is refused rather than stopping the run", async () => {
    const server = mastraChat("mastra");
    server.answers.sessions = () => Response.json({ threadId: "t" });
    (await server.say("Hi")).send(...started("Hi"));
    await expect(server.chat.renameThread("other", "Title")).rejects.toMatchObject(unsupported);
    expect(server.posts().map(([route]) => route)).toEqual(["messages"]);
  });

  test("outside a chat, resume goes on reading the response that the pause kept", async () => {
    const feed = new Feed().send(...started("Hi"), gate);
    const server = backend([feed, "{}"]);
    const agent = connect({
      protocol: "mastra-turn",
      url: "http://mastra.test/stream?u=1",
      ...server,
    });
    const { messages, status } = await agent.send("Hi");
    expect([status, feed.isCancelled]).toEqual(["paused", false]);
    feed.send({ type: "tool_end", ...call, result: 1 }, whole("Paid"), end()).end();
    const run = agent.resume(messages, { replies: [{ toolCallId: "c", approved: true }] });
    expect(await run.result).toMatchObject({ status: "complete", text: "Paid" });
    expect(server.requests[1]).toMatchObject({
      url: "http://mastra.test/approve?u=1",
      body: { decision: "approve" },
    });
  });
});

describe("the connection", () => {
  const useFakeTimers = () => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });

  test("backs off, and tries at once when the tab is shown", async () => {
    const { feed, feeds, answers, state } = await running("mastra");
    useFakeTimers();
    const document = Object.assign(new EventTarget(), { visibilityState: "visible" });
    vi.stubGlobal("document", document);
    const times: number[] = [];
    answers.sessions = () => (times.push(Date.now()), new Response("Down", { status: 503 }));
    feed.end();
    await idle();
    while (times.length < 3) await vi.advanceTimersToNextTimerAsync().then(idle);
    expect(times[2] - times[1]).toBeGreaterThan(times[1] - times[0]);
    expect(state().connection).toBe("reconnecting");
    delete answers.sessions;
    document.dispatchEvent(new Event("visibilitychange"));
    await until(() => state().connection === "open");
    expect(feeds).toHaveLength(2);
  });

  test("takes the snapshot as the base for the deltas that follow", async () => {
    const { chat, feed, feeds, send, stored } = await running("mastra");
    await send({ type: "thread_changed", threadId: "t" }, whole(""), delta("One"));
    stored.session = { running: true };
    feed.break();
    await until(() => feeds.length > 1);
    const displayState = { isRunning: true, currentMessage: reply("m", "One two") };
    feeds[1].send({ type: "display_state_changed", displayState }, delta(" three"), end());
    await chat.settled();
    expect(transcriptOf(chat)).toEqual(["user: Hi", "assistant: One two three"]);
    const deltas = chat.events.flatMap((event) => (event.type === "text.delta" ? event.text : []));
    expect(deltas).toEqual(["One", " two", " three"]);
  });

  test.for(["mastra", "mastra-turn"] as const)(
    "%s times out, but not at a prompt",
    async (protocol) => {
      useFakeTimers();
      const { chat, feed, send, state } = await running(protocol, { timeouts: { idleMs: 1000 } });
      await send(gate);
      await vi.advanceTimersByTimeAsync(60_000);
      expect([state().pending.length, feed.isCancelled]).toEqual([1, false]);
      void chat.addToolApprovalResponse({ id: "c", approved: true });
      await idle();
      await vi.advanceTimersByTimeAsync(1000);
      expect(state().error?.code).toBe("timeout");
    },
  );
});
