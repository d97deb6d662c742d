// A process with many stateless replies under way sends each one's deltas in batches.

import { createHandler } from "millrace/server";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { agentOn, delta, finish } from "../support/agent.js";
import { post, secret, user } from "../support/handler.js";

const MANY = 40;
/** Everything between the model's bytes and the response is a microtask. */
const settle = () => new Promise(setImmediate);

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] }));
afterEach(() => vi.useRealTimers());

/** A reply whose model says what the test tells it to. `writes` has the words of each piece of it. */
async function openReply(route) {
  const { readable, writable } = new TextEncoderStream();
  const model = writable.getWriter();
  let onAsked;
  const asked = new Promise((resolve) => (onAsked = resolve));
  async function fetch() {
    onAsked();
    return new Response(readable, { headers: { "content-type": "text/event-stream" } });
  }
  const handler = createHandler(agentOn(fetch), { secret, authorize: () => "ann" });
  const response = await post(handler[route] ?? handler, { id: "t", messages: [user("Hi")] });
  const reader = response.body.getReader();
  const leave = () => reader.cancel();
  onTestFinished(leave);
  const writes = [];
  async function readAll() {
    for (let read; !(read = await reader.read()).done;) {
      const text = new TextDecoder().decode(read.value);
      const words = [...text.matchAll(/"text.delta".*"<(\w+)>"/g)].map(([, word]) => word);
      if (words.length > 0) writes.push(words);
    }
  }
  const ended = readAll();
  await asked;
  await settle();
  async function say(...words) {
    for (const word of words) {
      await model.write(delta({ content: `<${word}>` }));
      await settle();
    }
  }
  async function end() {
    await model.write(finish());
    await model.close();
    await ended;
  }
  return { writes, say, end, leave };
}

async function openCrowd(route) {
  const crowd = [];
  while (crowd.length < MANY) crowd.push(await openReply(route));
  return crowd;
}

test.each(["own", "aiSdk"])("among many replies, the %s route sends batches", async (route) => {
  const { writes, say, end } = (await openCrowd(route)).at(-1);
  await say("a", "b");
  expect(writes).toEqual([]);
  await vi.advanceTimersByTimeAsync(MANY);
  await settle();
  expect(writes).toEqual([["a", "b"]]);

  // Neither the first word after a silence nor the end waits.
  await vi.advanceTimersByTimeAsync(MANY);
  await say("c", "d", "e");
  await end();
  expect(writes).toEqual([["a", "b"], ["c"], ["d", "e"]]);
});

test("a full batch does not wait", async () => {
  const { writes, say } = (await openCrowd("own")).at(-1);
  const long = "x".repeat(20_000);
  await say("a", long);

  expect(writes).toEqual([["a", long]]);
});

test.each([
  ["have ended", (crowd) => Promise.all(crowd.map(({ end }) => end()))],
  ["were left", (crowd) => Promise.all(crowd.map(({ leave }) => leave()))],
  ["are silent", () => vi.advanceTimersByTimeAsync(2_000)],
])("each delta is sent at once when the others %s", async (_, quieten) => {
  await quieten(await openCrowd("own"));
  const { writes, say } = await openReply("own");
  await say("a", "b");

  expect(writes).toEqual([["a"], ["b"]]);
});
