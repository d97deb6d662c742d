// Results that are too large, and a model that repeats itself.

import { mockModel, turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { agentOn, callsOf, failure, ofType, sent, setUp, simpleTool } from "../support/agent.js";
import { heardIn, PLACES } from "./places.js";

const page = (bytes) => "The tide came in, and went out. ".repeat(bytes / 32);
const resultsOf = ({ body }) =>
  body.messages.filter(({ role }) => role === "tool").map(({ content }) => content);

const WORDINGS = {
  numbers: (window, tokens) =>
    `This model's maximum context length is ${window} tokens. However, you requested ${tokens} tokens (${tokens - 5} in the messages, 5 in the completion).`,
  "no numbers": () => "tokens in request more than max tokens allowed",
  "misleading numbers": () =>
    "input length and max_tokens exceed context limit: 199000 + 8192 > 200000",
};

/** A model that refuses what is over its window, and otherwise plays `turns`. */
function windowed(window, turns, wording = WORDINGS.numbers) {
  const accepted = [];
  const fetch = mockModel((request) => {
    const tokens = Math.round(JSON.stringify(request.body.messages).length / 4);
    if (tokens > window) return turn.error(400, { message: wording(window, tokens) });
    accepted.push(request);
    return turns[accepted.length - 1];
  });
  return { fetch, accepted };
}

const read = simpleTool(({ bytes }) => page(bytes));
const reading = (...sizes) =>
  turn.toolCalls(sizes.map((bytes) => ({ name: "read", input: { bytes } })));

describe.each(Object.keys(PLACES))("a result that is too large, in %s", (place) => {
  test.each(Object.keys(WORDINGS))("is cut after an overflow with %s", async (wording) => {
    const turns = [reading(200_000, 640), turn.text("Tides."), turn.text("Still tides.")];
    const { fetch, accepted } = windowed(8_000, turns, WORDINGS[wording]);
    const { chat } = await PLACES[place](agentOn(fetch, { tools: { read } }));
    const events = heardIn(chat);
    await chat.sendMessage("What is it about?");

    const [long, short] = resultsOf(accepted[1]);
    expect(long).toMatch(/^The tide.*\[cut: truncated from 200000 bytes]$/);
    expect(long.length).toBeGreaterThan(6_000);
    expect(short).toBe(page(640));
    expect(ofType(events, "notice")).toMatchObject([{ code: "results_cut" }]);
    expect(callsOf(chat.getState())[0].output).toBe(page(200_000));

    await chat.sendMessage("And?");
    expect([chat.getState().error, accepted.length]).toEqual([undefined, 3]);
  });
});

test("a known window costs no refused request", async () => {
  const { fetch } = windowed(32_768, [reading(200_000, 200_000, 200_000), turn.text("Tides.")]);
  const agent = agentOn(fetch, { tools: { read }, compaction: { contextWindow: 32_768 } });
  expect((await agent.send("Read")).text).toBe("Tides.");
  expect(fetch.requests).toHaveLength(2);
});

test("a stated window costs one refused request, however many steps follow", async () => {
  const turns = [reading(200_000), reading(3_200), reading(6_400), turn.text("Tides.")];
  const { fetch, accepted } = windowed(8_000, turns);
  await agentOn(fetch, { tools: { read } }).send("Read");
  expect(fetch.requests).toHaveLength(5);
  expect(resultsOf(accepted[3]).slice(1)).toEqual([page(3_200), page(6_400)]);
});

test("older results give way to the newest step's", async () => {
  const turns = [reading(...Array(9).fill(3_200)), reading(9_600), turn.text("Tides.")];
  const { fetch, accepted } = windowed(9_000, turns);
  await agentOn(fetch, { tools: { read } }).send("Read");
  const results = resultsOf(accepted[2]);
  expect([results[0].includes("[cut"), results[9]]).toEqual([true, page(9_600)]);
});

test("an overflow that no cut can mend ends as one", async () => {
  const overflow = turn.error(400, { message: "prompt is too long" });
  const { agent, requests } = setUp((_, index) => (index ? overflow : reading(200_000)), {
    tools: { read },
  });
  expect((await failure(agent.send("Read"))).code).toBe("context_overflow");
  expect(requests.length).toBeLessThan(11);
});

describe("a model that repeats itself", () => {
  const isWarned = (request) => sent(request).includes("the same tool call");
  const look = simpleTool(() => "Nothing.");
  const looking = () => turn.toolCall("look", { where: "here" });

  test.each(Object.keys(PLACES))("is told, and then stopped, in %s", async (place) => {
    const { agent, requests } = setUp(looking, { tools: { look } });
    const { chat } = await PLACES[place](agent);
    await chat.sendMessage("Find it");
    expect(requests.map(isWarned)).toEqual([false, false, false, true, true, true]);
    expect(chat.getState().messages.at(-1)).toMatchObject({
      status: "incomplete",
      metadata: { millrace: { reason: "repeating" } },
    });
  });

  test.each([
    [
      "keys in another order",
      (at) => turn.toolCall("look", at % 2 ? '{"a":1,"b":2}' : '{"b": 2, "a": 1}'),
      6,
    ],
    ["two calls in turn", (at) => turn.toolCall("look", { side: at % 2 }), 11],
    ["a tool that does not exist", () => turn.toolCall("find", {}), 6],
    ["input that is not JSON", () => turn.toolCall("look", "{nope"), 6],
    ["a tool that fails", () => turn.toolCall("fail", {}), 6],
  ])("is noticed with %s", async (_, turnAt, count) => {
    const fail = simpleTool(() => Promise.reject(new Error("No.")));
    const { agent } = setUp((_, at) => turnAt(at), { tools: { look, fail } });
    const { status, steps } = await agent.send("Find it");
    expect([status, steps.length]).toEqual(["repeating", count]);
  });

  let ticks = 0;
  test.each([
    ["a result that changes", { look: simpleTool(() => ticks++ % 2) }, looking],
    ["a tool that polls", { look: { ...look, polls: true } }, looking],
    ["one call between new ones", { look }, (_, at) => turn.toolCall("look", at % 2 ? {} : { at })],
  ])("is not taken for %s", async (_, tools, turns) => {
    const { agent, requests } = setUp(turns, { tools, maxSteps: 16 });
    expect((await agent.send("Wait for it")).status).toBe("max-steps");
    expect(requests.some(isWarned)).toBe(false);
  });

  test("can take the hint", async () => {
    const turns = (request) => (isWarned(request) ? turn.text("It is not here.") : looking());
    const result = await setUp(turns, { tools: { look } }).agent.send("Find it");
    expect([result.status, result.steps.length]).toEqual(["complete", 4]);
  });
});
