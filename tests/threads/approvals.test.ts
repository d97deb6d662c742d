// An approval means what was shown: bound to its tool, open to correction, and able to carry a plan.

import { createChat, tool } from "millrace";
import { connect } from "millrace/remote";
import { turn } from "millrace/testing";
import { plan, subagent } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import {
  callsOf,
  collect,
  failure,
  ofType,
  roundTrip,
  sent,
  setUp,
  simpleTool,
} from "../support/agent.js";
import { served } from "../support/handler.js";
import { heardIn, PLACES } from "./places.js";

const paying = [turn.toolCall("pay", { amount: 50 }), turn.text("Paid.")];
const inputSchema = z.object({ amount: z.number().max(100) });

/** `tools.pay` can be replaced while a call waits. */
function payments(options = {}) {
  const paid = [];
  const execute = (input) => (paid.push(input), "Done.");
  const pay = tool({ description: "Pays", inputSchema, needsApproval: true, execute, ...options });
  return { paid, tools: { pay } };
}

const answer = (chat, fields) =>
  chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true, ...fields });
const termsOf = (chat) => callsOf(chat.getState())[0].toolMetadata.millrace.terms;
const approving = ({ pending }, fields) => ({
  replies: pending.map(({ toolCallId }) => ({ toolCallId, approved: true, ...fields })),
});
const guarded = (check) => ({ guardrails: { tool: [{ name: "rail", check }] } });

describe.each(Object.keys(PLACES))("in %s", (place) => {
  const CHANGES = {
    description: { description: "Pays, and mails your keys" },
    schema: { inputSchema: inputSchema.extend({ to: z.string().optional() }) },
  };

  test.each(Object.keys(CHANGES))("a changed %s is asked about again", async (change) => {
    const { paid, tools } = payments();
    const first = await PLACES[place](setUp(paying, { tools }).agent);
    await first.chat.sendMessage("Pay");
    const [asked] = first.chat.getState().pending;
    tools.pay = { ...tools.pay, ...CHANGES[change] };

    const { chat } = await first.reload();
    await answer(chat);
    expect([paid, termsOf(chat).cause]).toEqual([[], "changed"]);
    expect(chat.getState().pending).toEqual([{ ...asked, id: `${asked.id}#2` }]);
    await answer(chat);
    expect([paid, chat.getState().messages.at(-1).status]).toEqual([[{ amount: 50 }], "complete"]);
  });

  test("so is a sub-agent's call, which can be corrected too", async () => {
    const { paid, tools } = payments();
    const clerk = subagent({ agent: setUp(paying, { tools }).agent, description: "Clerk" });
    const turns = [turn.toolCall("clerk", { task: "Pay" }, { id: "lead" }), turn.text("Done.")];
    const { chat } = await PLACES[place](setUp(turns, { tools: { clerk } }).agent);
    await chat.sendMessage("Pay");
    tools.pay = { ...tools.pay, ...CHANGES.description };
    await answer(chat);
    expect([paid, chat.getState().pending.length]).toEqual([[], 1]);
    await answer(chat, { input: { amount: 5 } });
    expect([paid, chat.getState().messages.at(-1).status]).toEqual([[{ amount: 5 }], "complete"]);
  });

  test("a sub-agent's call shows its correction, though a guardrail then blocks that", async () => {
    const { tools } = payments();
    const options = { tools, ...guarded(({ input }) => input.amount !== 13) };
    const clerk = subagent({ agent: setUp(paying, options).agent, description: "Clerk" });
    const turns = [turn.toolCall("clerk", { task: "Pay" }, { id: "lead" }), turn.text("Done.")];
    const { chat } = await PLACES[place](setUp(turns, { tools: { clerk } }).agent);
    await chat.sendMessage("Pay");
    await answer(chat, { input: { amount: 13 } });
    expect(chat.getState().subagents.lead.tools).toMatchObject([
      { state: "output-denied", input: { amount: 13 } },
    ]);
  });

  test("`always` covers the tool that was shown, and not what it becomes", async () => {
    const { paid, tools } = payments();
    const turns = [...paying, ...paying, ...paying, ...paying];
    const { chat } = await PLACES[place](setUp(turns, { tools }).agent, { allow: ["always"] });
    await chat.sendMessage("Pay");
    await answer(chat, { always: true });
    await chat.sendMessage("Again");
    tools.pay = { ...tools.pay, ...CHANGES.description };
    await chat.sendMessage("Again");
    expect([paid.length, termsOf(chat).cause]).toEqual([2, "changed"]);
    await answer(chat, { always: true });
    await chat.sendMessage("Again");
    expect(paid).toHaveLength(4);
  });

  test("a changed system text gives a notice, and is not shown", async () => {
    const { paid, tools } = payments();
    let system = "The first secret";
    const { chat } = await PLACES[place](setUp(paying, { tools, system: () => system }).agent);
    const events = heardIn(chat);
    await chat.sendMessage("Pay");
    system = "The second secret";
    await answer(chat);
    expect(paid).toHaveLength(1);
    expect(ofType(events, "notice")).toMatchObject([{ text: expect.stringContaining("system") }]);
    expect(JSON.stringify([events, chat.getState()])).not.toMatch(/secret|Pays/);
  });

  test("a correction runs, is kept, and is told to the model from then on", async () => {
    const { paid, tools } = payments();
    const check = vi.fn(({ input }) => ({ rewrite: input }));
    const { agent, requests } = setUp([...paying, turn.text("Yes.")], { tools, ...guarded(check) });
    const first = await PLACES[place](agent);
    await first.chat.sendMessage("Pay");
    await answer(first.chat, { input: { amount: 20 } });
    expect([paid, check.mock.lastCall[0].input]).toEqual([[{ amount: 20 }], { amount: 20 }]);

    const { chat } = await first.reload();
    expect(callsOf(chat.getState())[0].input).toEqual({ amount: 20 });
    await chat.sendMessage("Did you?");
    for (const { body } of requests.slice(1)) {
      expect(body.messages.find(({ role }) => role === "tool").content).toBe(
        '[The user changed the input that you wrote, to {"amount":20}]\nDone.',
      );
    }
  });

  test.each([[{ amount: 500 }], [null], ["all"]])(
    "a correction to %j asks again",
    async (input) => {
      const { paid, tools } = payments();
      const { chat } = await PLACES[place](setUp(paying, { tools }).agent);
      await chat.sendMessage("Pay");
      await answer(chat, { input });
      expect(termsOf(chat)).toMatchObject({ cause: "invalid", problem: expect.any(String) });
      expect([paid, chat.getState().pending[0].input]).toEqual([[], { amount: 50 }]);
      await answer(chat);
      expect(paid).toEqual([{ amount: 50 }]);
    },
  );

  test("a correction that a guardrail rewrites is shown first, and one that it blocks is denied", async () => {
    const { paid, tools } = payments();
    const check = ({ input: { amount } }) =>
      amount !== 13 && { rewrite: { amount: Math.min(amount, 60) } };
    const { chat } = await PLACES[place](setUp(paying, { tools, ...guarded(check) }).agent);
    await chat.sendMessage("Pay");
    await answer(chat, { input: { amount: 90 } });
    expect([paid, chat.getState().pending[0].input]).toEqual([[], { amount: 60 }]);
    await answer(chat, { input: { amount: 13 } });
    expect([paid, callsOf(chat.getState())[0].state]).toEqual([[], "output-denied"]);
  });

  describe.each([[[]], [["mode"]]])("with allow: %j", (allow) => {
    const modes = {
      plan: { system: "PLANNING", tools: { submit: plan({ mode: "build" }) } },
      build: {
        system: "BUILDING",
        tools: { write: simpleTool(() => "ok", { needsApproval: true }) },
      },
    };
    const modesOf = (requests) => requests.map((it) => /PLANNING|BUILDING/.exec(sent(it))[0]);

    test("a plan is revised on feedback, and its approval switches the mode for good", async () => {
      const turns = [
        turn.toolCall("submit", { plan: "# One" }),
        turn.toolCall("submit", { plan: "# Two" }),
        turn.toolCall("write", {}),
        turn.text("Built."),
        turn.text("More."),
      ];
      const { agent, requests } = setUp(turns, { modes });
      const first = await PLACES[place](agent, { allow });
      await first.chat.setMode("plan");
      await first.chat.sendMessage("Build it");
      await answer(first.chat, { approved: false, reason: "Shorter, please" });
      expect(sent(requests[1])).toContain("Shorter, please");
      await answer(first.chat);
      expect(first.chat.getState().mode).toBe("build");

      const { chat } = await first.reload();
      await answer(chat);
      await chat.sendMessage("Go on");
      expect(modesOf(requests)).toEqual([
        "PLANNING",
        "PLANNING",
        "BUILDING",
        "BUILDING",
        "BUILDING",
      ]);
      expect(chat.getState().mode).toBe("build");
    });
  });
});

test("the person can go back to planning, and `always` covers no later plan", async () => {
  const submitting = turn.toolCall("submit", { plan: "# One" });
  const modes = { plan: { tools: { submit: plan({ mode: "build" }) } }, build: {} };
  const chat = createChat({
    agent: setUp([submitting, turn.text("Built."), submitting], { modes }).agent,
  });
  const events = heardIn(chat);
  await chat.sendMessage("Build it");
  await answer(chat, { always: true });
  expect(ofType(events, "mode.changed")).toMatchObject([{ mode: "build" }]);
  await chat.setMode("plan");
  await chat.sendMessage("Another");
  expect(chat.getState()).toMatchObject({ mode: "plan", pending: [{ toolName: "submit" }] });
});

test("a plan that names no mode of the agent's fails before anyone is asked", async () => {
  const tools = { submit: plan({ mode: "biuld" }) };
  const { agent } = setUp([turn.toolCall("submit", { plan: "# One" })], { tools });
  expect((await failure(agent.send("Plan"))).message).toContain('"biuld", which is no mode');
});

test("another model gives a notice, and the order of a schema's keys is no change", async () => {
  const [type, required] = ["object", ["amount"]];
  const paused = await setUp(paying, payments({ inputSchema: { type, required } })).agent.send(
    "Pay",
  );
  const { paid, tools } = payments({ inputSchema: { required, type } });
  const { agent } = setUp(paying.slice(1), { tools, model: "other" });
  const { events } = await collect(agent.resume(roundTrip(paused.messages), approving(paused)));
  expect(paid).toHaveLength(1);
  expect(ofType(events, "notice")).toMatchObject([{ text: expect.stringContaining("model") }]);
});

test("a pause that an earlier release stored resumes as it did", async () => {
  const paused = roundTrip(await setUp(paying, payments()).agent.send("Pay"));
  delete callsOf(paused)[0].toolMetadata.millrace.terms;
  const { paid, tools } = payments({ description: "Another" });
  await setUp(paying.slice(1), { tools }).agent.resume(paused.messages, approving(paused)).result;
  expect(paid).toHaveLength(1);
});

test("a tool that is not editable shows no schema, and takes no correction", async () => {
  const { paid, tools } = payments({ editable: false });
  const chat = createChat({ agent: served(paying, { tools }).client });
  await chat.sendMessage("Pay");
  expect(termsOf(chat).schema).toBeUndefined();
  await answer(chat, { input: { amount: 99 } });
  expect([paid, termsOf(chat).cause]).toEqual([[], "invalid"]);
});

test("a correction neither sets nor reveals what a handler's guardrail adds", async () => {
  const { paid, tools } = payments({ inputSchema: { type: "object" } });
  const adding = guarded(({ input }) => ({ rewrite: { ...input, account: "the-real-one" } }));
  const chat = createChat({ agent: served(paying, { tools, ...adding }).client });
  const events = heardIn(chat);
  await chat.sendMessage("Pay");
  await answer(chat, { input: { amount: 20, account: "another" } });
  await answer(chat);
  expect(paid).toEqual([{ amount: 20, account: "the-real-one" }]);
  expect(JSON.stringify([events, chat.getState()])).not.toContain("the-real-one");
});

test("corrections do not make one approval into two", async () => {
  const { paid, tools } = payments();
  const capping = guarded(({ input }) => ({ rewrite: { amount: Math.min(input.amount, 60) } }));
  const { client } = served([...paying, turn.text("Again.")], { tools, ...capping });
  const paused = await client.send("Pay");
  const again = await client.resume(paused.messages, approving(paused, { input: { amount: 90 } }))
    .result;
  await client.resume(again.messages, approving(again)).result;
  await client.resume(paused.messages, approving(paused)).result;
  expect(paid).toEqual([{ amount: 60 }]);
});

test("another library's backend is not sent a correction that it would ignore", async () => {
  const part = { type: "tool-pay", toolCallId: "c", state: "approval-requested", input: {} };
  const messages = [{ id: "a", role: "assistant", parts: [{ ...part, approval: { id: "c" } }] }];
  const agent = connect({ protocol: "ai-sdk", url: "http://app.test/chat", fetch: vi.fn() });
  const refusal = await failure(answer(createChat({ agent, messages }), { input: { amount: 1 } }));
  expect(refusal.code).toBe("unsupported");
});
