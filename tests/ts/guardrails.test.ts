// What guardrails keep from each surface, and what a handler keeps from its page.

import { createChat } from "millrace";
import { createHandler, memoryStore } from "millrace/server";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import {
  agentOn,
  callsOf,
  collect,
  delta,
  DIALECTS,
  finish,
  never,
  ofType,
  sent,
  setUp,
  simpleTool,
  streaming,
} from "../support/agent.js";
import { secret } from "../support/handler.js";
import { clientOf, SURFACES } from "../support/surfaces.js";

const CARD = "4111111111111111";
/** A random id or a signature may happen to hold some of the card's digits. */
const withoutIds = (seen) => JSON.stringify(seen).replace(/\b(?=\d*[a-f])[\da-f]{24,}\b/g, "");
const masking = { name: "cards", check: (text) => ({ rewrite: text.replace(/\d{16}/g, "••••") }) };
const blocking = { name: "cards", check: (text) => !text.includes(CARD) };
const authorize = () => "user";

describe.each(Object.entries(SURFACES))("on the %s surface", (_, run) => {
  test.each(DIALECTS)("reasoning is masked, and the next request is taken: %s", async (dialect) => {
    const turns = [
      turn.toolCall("look", {}, { reasoning: `It is ${CARD}` }),
      turn.text(`Yours is ${CARD}`, { reasoning: `Still ${CARD}` }),
    ];
    const tools = { look: simpleTool(() => "Found") };
    const { agent } = setUp(turns, { dialect, tools, guardrails: { output: [masking] } });
    const seen = await run(agent, "Go");
    expect(JSON.stringify(seen)).not.toContain(CARD);
    expect(seen.result).toMatchObject({ status: "complete", text: "Yours is ••••" });
    const thoughts = ofType(seen.events, "reasoning.done").map(({ text }) => text);
    expect(thoughts).toEqual(["It is ••••", "Still ••••"]);
  });

  test.each([
    ["text", turn.text(`It is ${CARD}, as I said`)],
    ["reasoning", turn.text("Fine", { reasoning: `It is ${CARD}` })],
  ])("blocked %s never shows", async (_, reply) => {
    const seen = await run(setUp([reply], { guardrails: { output: [blocking] } }).agent, "Go");
    expect(seen.result.status).toBe("blocked");
    expect(withoutIds(seen)).not.toContain("4111");
  });

  test.each([
    ["local", (agent) => agent],
    ["remote", (agent) => clientOf(createHandler(agent, { secret, authorize }))],
  ])("the text of a %s sub-agent, and of one below it, is masked", async (_, reach) => {
    const inner = setUp([turn.text(`Inner ${CARD}`)]).agent;
    const middle = setUp(
      [turn.toolCall("inner", { task: "Look" }), turn.text(`Middle ${CARD}`, { reasoning: CARD })],
      { tools: { inner: subagent({ agent: inner, description: "Looks" }) } },
    ).agent;
    const { agent } = setUp([turn.toolCall("helper", { task: "Look" }), turn.text("Done")], {
      tools: { helper: subagent({ agent: reach(middle), description: "Looks" }) },
      guardrails: { output: [masking] },
    });
    const seen = await run(agent, "Go");
    expect(withoutIds(seen)).not.toContain("4111");
    const [call] = callsOf(seen.result);
    expect(call.output).toBe("Middle ••••");
    expect(call.toolMetadata.millrace.subagent.text).toBe("Middle ••••");
  });

  test("the model is told that a guardrail blocked its call", async () => {
    const { agent, requests } = setUp([turn.toolCall("work"), turn.text("I see")], {
      tools: { work: simpleTool(() => 1) },
      guardrails: { tool: [{ name: "plan", check: () => ({ block: "Plan first." }) }] },
    });
    await run(agent, "Go");
    expect(requests[1].body.messages.at(-1).content).toBe(
      "Error: A guardrail blocked this call, and the tool was not run. Reason: Plan first.",
    );
  });
});

test("OpenRouter's copy of masked reasoning is dropped", async () => {
  const reasoning_details = [{ type: "reasoning.text", text: CARD, signature: "s", index: 0 }];
  const reads = [delta({ reasoning: CARD, reasoning_details }), delta({ content: "Hi" }), finish()];
  const agent = agentOn(
    streaming(() => reads),
    { guardrails: { output: [masking] } },
  );
  const seen = await collect(agent.stream("Go"));
  expect(seen.result.text).toBe("Hi");
  expect(JSON.stringify(seen)).not.toContain(CARD);
});

test("with `hold: false` reasoning streams, and a stop withdraws it", async () => {
  const fetch = streaming(() => [delta({ reasoning: CARD }), never]);
  const agent = agentOn(fetch, { guardrails: { output: [masking], hold: false } });
  const onEvent = (event, stop) => event.type === "reasoning.delta" && stop();
  const { result } = await SURFACES.iterator(agent, "Go", onEvent);
  expect(result.status).toBe("aborted");
  expect(JSON.stringify(result)).not.toContain(CARD);
});

test("titles and summaries are checked, and have the model's `extraBody`", async () => {
  const sources = new Set();
  const check = (text, { source }) => (sources.add(source), masking.check(text));
  const { agent, requests } = setUp(() => turn.text(CARD), {
    guardrails: { output: [{ name: "cards", check }] },
    extraBody: { provider: { zdr: true } },
    compaction: { contextWindow: 300, keepRecent: 1 },
  });
  const chat = createChat({ agent, titles: true });
  await chat.sendMessage("z".repeat(900));
  await chat.sendMessage("z".repeat(900));
  await expect.poll(() => [...sources].sort()).toEqual(["reply", "summary", "title"]);
  await expect.poll(() => chat.getState().threads[0]?.title).toBe("••••");
  expect(JSON.stringify(chat.getState())).not.toContain(CARD);
  for (const { body } of requests) expect(body.provider).toEqual({ zdr: true });
});

describe.each(["without", "with"])("behind a handler %s a store", (kind) => {
  /** `received` is every byte that the page has been sent. */
  function servedChat(turns, agentOptions, handlerOptions = {}) {
    const { agent, requests } = setUp(turns, agentOptions);
    const store = kind === "with" ? memoryStore() : undefined;
    const handler = createHandler(agent, { secret, authorize, store, ...handlerOptions });
    let received = "";
    async function tapped(request) {
      const response = await handler(request);
      const transform = (bytes, out) => ((received += Buffer.from(bytes)), out.enqueue(bytes));
      return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
    }
    const chat = createChat({ agent: clientOf(tapped, store && { threads: "server" }) });
    return { chat, requests, received: () => received };
  }

  test.each([false, true])(
    "added input reaches only the tool (approval: %s)",
    async (needsApproval) => {
      const execute = vi.fn(() => "Paid");
      const check = ({ input }) => {
        input.auth = { ...input.auth, key: "SERVER_KEY" };
        return { rewrite: { ...input, amount: Math.min(input.amount, 100) } };
      };
      const { chat, requests, received } = servedChat(
        [turn.toolCall("pay", { amount: 900, auth: { as: "me" } }), turn.text("Done")],
        {
          tools: { pay: simpleTool(execute, { needsApproval }) },
          guardrails: { tool: [{ name: "key", check }] },
        },
      );
      await chat.sendMessage("Go");
      for (const { id, input } of chat.getState().pending) {
        expect(input).toEqual({ amount: 100, auth: { as: "me" } });
        await chat.addToolApprovalResponse({ id, approved: true });
      }
      await expect.poll(() => requests.length).toBe(2);
      expect(execute.mock.calls[0][0]).toEqual({
        amount: 100,
        auth: { as: "me", key: "SERVER_KEY" },
      });
      expect(received() + sent(requests[1])).not.toContain("SERVER_KEY");
    },
  );

  test("the model reads a block's reason and a tool's whole output in every turn, and the page neither", async () => {
    const afterTool = vi.fn();
    async function* execute() {
      yield { name: "A", score: "PRIVATE" };
      yield { name: "Ada", score: "PRIVATE" };
    }
    const { chat, requests, received } = servedChat(
      [
        turn.toolCalls([{ name: "find" }, { name: "erase" }]),
        turn.text("Done"),
        turn.text("Again"),
      ],
      {
        tools: {
          find: simpleTool(execute, { toPageOutput: ({ name }) => ({ name }) }),
          erase: simpleTool(() => 1),
        },
        guardrails: {
          tool: [
            { name: "rule", check: ({ toolName }) => toolName === "find" || { block: "RULE_17" } },
          ],
        },
        hooks: { afterTool },
      },
    );
    await chat.sendMessage("Go");
    expect(callsOf(chat.getState())).toMatchObject([
      { output: { name: "Ada" } },
      { state: "output-denied" },
    ]);
    await chat.sendMessage("And?");
    expect(received()).not.toMatch(/PRIVATE|RULE_17/);
    expect(afterTool.mock.calls[0][0].output).toEqual({ name: "Ada", score: "PRIVATE" });
    for (const { body } of requests.slice(1)) {
      expect(
        body.messages.filter(({ role }) => role === "tool").map(({ content }) => content),
      ).toEqual([
        '{"name":"Ada","score":"PRIVATE"}',
        "Error: A guardrail blocked this call, and the tool was not run. Reason: RULE_17",
      ]);
    }
    expect(requests).toHaveLength(3);
  });

  test.each([
    [[], false],
    [["reasons"], true],
  ])("with `allow: %j`, the page gets a block's reason: %s", async (allow, isShown) => {
    const guardrails = { input: [{ name: "rule", check: () => ({ block: "RULE_17" }) }] };
    const { chat, received } = servedChat([], { guardrails }, { allow });
    await chat.sendMessage("Go");
    expect(received()).toContain("guardrail.tripped");
    expect(received().includes("RULE_17")).toBe(isShown);
  });
});
