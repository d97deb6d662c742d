import { createChat } from "millrace";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { expect, test, vi } from "vitest";
import {
  callsOf,
  collect,
  deferred,
  never,
  ofType,
  roundTrip,
  sent,
  setUp,
  simpleTool,
  weather,
} from "../support/agent.js";

const delegate = (id) => turn.toolCall("helper", { task: "Check Oslo" }, { id });
const hasResult = ({ body }) => body.messages.at(-1).role === "tool";
const leadOf = (agent, turns) =>
  setUp(turns, { tools: { helper: subagent({ agent, description: "Helps" }) } });

test("a child has its own context, shows live, and is counted once", async () => {
  const turns = [turn.toolCall("weather", { city: "Oslo" }), turn.text("Four degrees")];
  const child = setUp(turns, { tools: { weather } });
  const lead = leadOf(child.agent, [delegate("d"), turn.text("Cold")]);
  const chat = createChat({ agent: lead.agent });
  const live = [];
  chat.listen(
    ({ event }) => event?.type === "text.delta" && live.push(chat.getState().subagents.d),
  );
  await chat.sendMessage("A secret of the lead");

  expect(child.requests[0].body.messages).toEqual([{ role: "user", content: "Check Oslo" }]);
  expect(live[0]).toMatchObject({ status: "running", text: "Four" });
  const { subagents, usage, messages } = chat.getState();
  expect(subagents.d).toMatchObject({
    task: "Check Oslo",
    status: "complete",
    text: "Four degrees",
    tools: [{ toolName: "weather", state: "output-available", output: { celsius: 4 } }],
  });
  expect(usage).toEqual({ inputTokens: 40, outputTokens: 20 });
  expect(lead.requests[1].body.messages.at(-1).content).toBe("Four degrees");
  expect(sent(lead.requests[1])).not.toContain("celsius");
  const reloaded = createChat({ agent: lead.agent, messages: roundTrip(messages) });
  expect(reloaded.getState().subagents).toEqual(subagents);
});

test("children run side by side, pause the lead, and resume in place from its messages", async () => {
  const execute = vi.fn(() => "saved");
  const make = (leadTurns) => {
    const both = deferred();
    let arrived = 0;
    const answer = async (request) => {
      if (++arrived === 2) both.resolve();
      await both.promise;
      return hasResult(request) ? turn.text("Saved") : turn.toolCall("save", {}, { id: "same" });
    };
    const child = setUp(answer, { tools: { save: simpleTool(execute, { needsApproval: true }) } });
    return leadOf(child.agent, leadTurns).agent;
  };
  const call = { name: "helper", input: { task: "Save" } };
  const first = await collect(make([turn.toolCalls([call, call])]).stream("Go"));
  const { pending, messages, usage } = first.result;
  expect(pending).toMatchObject([{ toolName: "save" }, { toolName: "save" }]);
  expect(pending[0].id).not.toBe(pending[1].id);
  expect(ofType(first.events, "approval.requested")).toHaveLength(2);
  expect(usage.inputTokens).toBe(30);

  const replies = pending.map(({ toolCallId }, index) => ({ toolCallId, approved: index === 0 }));
  const result = await make([turn.text("Done")]).resume(roundTrip(messages), { replies }).result;
  expect(execute).toHaveBeenCalledOnce();
  expect(callsOf(result).map((part) => part.output)).toEqual(["Saved", "Saved"]);
  expect(result.usage.inputTokens).toBe(30);
  expect(result.messages[1].metadata.millrace.usage.inputTokens).toBe(60);
});

test("a stop reaches the child's tools", async () => {
  const started = deferred();
  const tools = { hang: simpleTool((_, { signal }) => (started.resolve(signal), never)) };
  const run = leadOf(setUp([turn.toolCall("hang")], { tools }).agent, [delegate("d")]).agent.stream(
    "Go",
  );
  const signal = await started.promise;
  run.abort();
  const { events, result } = await collect(run);
  expect(signal.aborted).toBe(true);
  expect(ofType(events, "subagent.done")).toMatchObject([{ status: "aborted" }]);
  expect(result.usage.inputTokens).toBe(20);
});

test("a child's failure is an error result", async () => {
  const child = setUp([turn.error(500, { message: "Down" })]);
  const result = await leadOf(child.agent, [delegate("d"), turn.text("Sorry")]).agent.send("Go");
  expect(callsOf(result)[0].errorText).toContain("Down");
});

test("depth is limited", async () => {
  const { agent, requests } = setUp(
    (request) => (hasResult(request) ? turn.text("Back") : delegate()),
    {
      tools: () => ({ helper: subagent({ agent, description: "Itself" }) }),
    },
  );
  expect((await agent.send("Go")).text).toBe("Back");
  expect(requests).toHaveLength(8);
  expect(sent(requests[4])).toContain("only 3 deep");
});
