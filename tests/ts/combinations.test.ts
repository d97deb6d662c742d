// Where two features meet.

import { createChat } from "millrace";
import { createHandler } from "millrace/server";
import { turn } from "millrace/testing";
import { askUser, subagent } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { callsOf, collect, never, partsOf, sent, setUp, simpleTool } from "../support/agent.js";
import { user } from "../support/handler.js";
import { clientOf } from "../support/surfaces.js";

const block = [{ name: "block", check: (text) => !text.includes("BAD") }];
const redact = [{ name: "redact", check: (text) => ({ rewrite: text.replace("BAD", "***") }) }];
const output = { schema: { type: "object" } };
const guarded = (execute) => simpleTool(execute, { needsApproval: true });
const delegating = (child, ...later) =>
  setUp([turn.toolCall("helper", { task: "Do" }), ...later], {
    tools: { helper: subagent({ agent: child.agent, description: "Helps" }) },
  });

describe("guardrails", () => {
  test("check a message whose first check was stopped, and let the next one through", async () => {
    const check = vi
      .fn(block[0].check)
      .mockImplementationOnce((_, { emit }) => (emit("checking", 1), run.abort(), never));
    const { agent, requests } = setUp([turn.text("Hi")], {
      guardrails: { input: [{ name: "slow", check }] },
    });
    const run = agent.stream("BAD");
    const result = await agent.send("Good", { messages: (await run.result).messages });
    expect(result.text).toBe("Hi");
    expect(JSON.stringify([result.messages, requests])).not.toContain("BAD");
  });

  test("remove every blocked message", async () => {
    const { agent } = setUp([], { guardrails: { input: block } });
    expect(await agent.send("BAD 2", { messages: [user("BAD 1")] })).toMatchObject({
      status: "blocked",
      messages: [],
    });
  });

  test("see an attached text file", async () => {
    const input = { files: [new File(["a BAD word"], "a.txt", { type: "text/plain" })] };
    expect((await setUp([], { guardrails: { input: block } }).agent.send(input)).status).toBe(
      "blocked",
    );
    const { agent, requests } = setUp([turn.text("Hi")], { guardrails: { input: redact } });
    await agent.send(input);
    expect(requests[0].body.messages[0].content).toBe("Attached file a.txt:\na *** word");
  });

  test("rewrite a partial object", async () => {
    const options = { guardrails: { output: redact }, output: { ...output, mode: "every-turn" } };
    const { result } = await collect(
      setUp([turn.text('{"a":"BAD x', { cut: true })], options).agent.stream("Go"),
    );
    expect(partsOf(result)).toEqual([
      { type: "data-output", data: { state: "error", value: { a: "*** x" } } },
    ]);
  });

  test("rewrite what a sub-agent shows", async () => {
    const child = setUp([turn.text("a BAD word")], { guardrails: { output: redact } });
    const result = await delegating(child, turn.text("Done")).agent.send("Go");
    expect(callsOf(result)[0].toolMetadata.millrace.subagent.text).toBe("a *** word");
  });

  test("keep a stopped sub-agent's unchecked text out of the messages", async () => {
    const child = setUp([turn.hold("BAD word")], { guardrails: { output: block, hold: false } });
    const onEvent = ({ event }) => event?.type === "text.delta" && run.abort();
    const run = delegating(child).agent.stream("Go", { onEvent });
    expect(JSON.stringify(await run.result)).not.toContain("BAD");
  });

  test("leave a paused send() no unchecked reply", async () => {
    const options = { guardrails: { output: block }, tools: { t: guarded(() => 1) } };
    const result = await setUp([turn.toolCall("t", {}, { text: "BAD" })], options).agent.send("Go");
    expect(result).toMatchObject({ status: "paused", text: "" });
  });
});

describe("structured output", () => {
  test("refuses a steer that it could not answer", async () => {
    let isTaken;
    const synthesis = async () => ((isTaken = await run.steer("More")), turn.text("{}"));
    const run = setUp([turn.text("Prose"), synthesis], { output }).agent.stream("Go");
    expect((await run.result).output).toEqual({});
    expect(isTaken).toBe(false);
  });

  test("is not asked for again by resuming", async () => {
    const { agent, requests } = setUp([turn.text('{"a":1}')], { output });
    const { messages } = await agent.send("Go");
    expect(await agent.resume(messages).result).toMatchObject({ output: { a: 1 }, messages });
    expect(requests).toHaveLength(1);
  });

  test("may be transformed into something that is not JSON", async () => {
    const schema = z.array(z.number()).transform((list) => new Set(list));
    const result = await setUp([turn.text("[1]")]).agent.send("Go", { output: { schema } });
    expect(result).toMatchObject({ output: new Set([1]), text: "[1]" });
  });
});

describe("pauses", () => {
  test("`always` does not overrule a denial given with it", async () => {
    const execute = vi.fn();
    const calls = ["a", "b"].map((id) => ({ id, name: "t", input: { id } }));
    const { agent } = setUp([turn.toolCalls(calls), turn.text("Done")], {
      tools: { t: guarded(execute) },
    });
    const replies = [
      { toolCallId: "a", approved: true, always: true },
      { toolCallId: "b", approved: false },
    ];
    await agent.resume((await agent.send("Go")).messages, { replies }).result;
    expect(execute.mock.calls.map(([{ id }]) => id)).toEqual(["a"]);
  });

  test("a paused sub-agent that is cancelled has an unknown outcome", async () => {
    const child = setUp([turn.toolCall("t")], { tools: { t: guarded(() => 1) } });
    const { agent, requests } = delegating(child, turn.text("Fine"));
    await agent.send("Never mind", { messages: (await agent.send("Go")).messages });
    expect(sent(requests[1])).toContain("outcome is unknown");
  });

  test("an Error as an answer, or a misshapen file, leaves the history sendable", async () => {
    const tools = {
      ask: askUser(),
      t: simpleTool(() => 1, { toModelOutput: () => ({ files: { url: "x" } }) }),
    };
    const calls = [{ name: "ask", id: "q", input: { question: "?" } }, { name: "t" }];
    const { agent, requests } = setUp([turn.toolCalls(calls), turn.text("Done")], { tools });
    const replies = [{ toolCallId: "q", errorText: new Error("Dismissed") }];
    await agent.resume((await agent.send("Go")).messages, { replies }).result;
    expect(sent(requests[1])).toMatch(/Dismissed.*toModelOutput\(\)\.files/);
  });

  test("a stop during afterTool keeps the tool's result", async () => {
    const hooks = { afterTool: () => (run.abort(), never) };
    const run = setUp([turn.toolCall("t")], {
      hooks,
      tools: { t: simpleTool(() => "paid") },
    }).agent.stream("Go");
    expect(await run.result).toMatchObject({ status: "aborted", steps: [{}] });
    expect(callsOf(await run.result)[0].output).toBe("paid");
  });

  test("a run that was cut resumes in its mode", async () => {
    const modes = { build: {}, plan: { system: "Only plan." } };
    const { agent, requests } = setUp([turn.text("Half", { cut: true }), turn.text("All")], {
      modes,
    });
    const { result } = await collect(agent.stream("Go", { mode: "plan" }));
    await agent.resume(result.messages).result;
    expect(sent(requests[1])).toContain("Only plan.");
  });
});

test.each([
  ["first", (context, messages) => [context, ...messages]],
  ["last", (context, messages) => [...messages, context]],
])("compaction keeps context that a hook puts %s", async (_, add) => {
  const { agent, requests } = setUp([turn.text("SUMMARY"), turn.text("Hi"), turn.text("Again")], {
    compaction: { contextWindow: 200, keepRecent: 1 },
    hooks: { transformMessages: (messages) => add(user("CONTEXT"), messages) },
  });
  const { messages } = await agent.send("Next", { messages: [user("OLD ".repeat(300))] });
  await agent.send("More", { messages });
  expect(
    sent(requests[2])
      .match(/OLD|SUMMARY|CONTEXT/g)
      .sort(),
  ).toEqual(["CONTEXT", "SUMMARY"]);
});

test("a sub-agent's output may nest as deeply as any other", async () => {
  const deep = JSON.parse("[".repeat(128) + "]".repeat(128));
  const child = setUp([turn.toolCall("t"), turn.text("Back")], {
    tools: { t: simpleTool(() => deep) },
  });
  const result = await delegating(child, turn.text("Done")).agent.send("Go");
  expect(callsOf(result)[0].toolMetadata.millrace.subagent.tools[0].output).toEqual(deep);
});

describe("a handler", () => {
  const serving = ({ agent }, options) =>
    clientOf(
      createHandler(agent, {
        secret: "a secret that is long enough to sign with",
        authorize: () => "user",
        ...options,
      }),
    );

  test("passes on the client's own error, and a cancellation, as they are", async () => {
    const ask = (id) => turn.toolCall("ask", { question: "?" }, { id });
    const setup = setUp([ask("a"), ask("b"), turn.text("Fine")], { tools: { ask: askUser() } });
    const chat = createChat({ agent: serving(setup) });
    await chat.sendMessage("Go");
    await chat.addToolOutput({ toolCallId: "a", errorText: "Dismissed" });
    await chat.sendMessage("Never mind");
    expect(sent(setup.requests[2])).toMatch(/Dismissed.*cancelled before/);
  });

  test("keeps a prompt reader through one large burst", async () => {
    const tools = { t: simpleTool(() => "x".repeat(17e6)) };
    const client = serving(setUp([turn.toolCall("t"), turn.text("Done")], { tools }));
    expect((await client.send("Go")).text).toBe("Done");
  });

  test("recovers from a tool result too large to post back", async () => {
    const tools = { t: simpleTool(() => "x".repeat(20_000)) };
    const setup = setUp([turn.toolCall("t"), turn.text("Done"), turn.text("Still here")], {
      tools,
    });
    const chat = createChat({ agent: serving(setup, { maxBodyBytes: 10_000 }) });
    for (const text of ["Go", "Again"]) await chat.sendMessage(text);
    expect(chat.getState().notices).toHaveLength(1);
    expect(partsOf(chat.getState())).toMatchObject([{ text: "Still here" }]);
  });
});
