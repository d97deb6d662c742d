// Streams whose records are dropped, doubled, swapped, or given fields of the wrong type.

import assert from "node:assert/strict";
import { describe, expect, test, vi } from "vitest";
import { random } from "../simulation/random.js";
import { idle } from "./mastra-server.js";
import { namesIn, read } from "./recordings.js";
import { agUiStreams, aiSdkStreams } from "./streams.js";
import { backend, chatOn, sse } from "./support.js";

const ROUNDS = Number(process.env.ROUNDS ?? 300);
const ODD_VALUES = [undefined, null, "", "__proto__", -1, 1e30, true, [], [null], {}];

function recorded(server) {
  return namesIn(server).map((name) =>
    [...read(server, name).matchAll(/^data: (\{.*)/gm)].map(([, json]) => JSON.parse(json)),
  );
}

function spoil(value, dice) {
  const key = dice.pick(Object.keys(value));
  const child = value[key];
  if (Object.keys(Object(child)).length > 0 && typeof child === "object" && dice.chance(70)) {
    spoil(child, dice);
  } else {
    value[key] = dice.pick(ODD_VALUES);
  }
}

function damaged(stream, dice) {
  const records = structuredClone(stream.filter(({ type }) => type !== "display_state_changed"));
  for (let count = 1 + dice.below(6); count > 0 && records.length > 0; count--) {
    const [from, to] = [dice.below(records.length), dice.below(records.length)];
    dice.pick([
      () => records.splice(from, 1),
      () => records.splice(to, 0, structuredClone(records[from])),
      () => records.splice(to, 0, ...records.splice(from, 1)),
      () => spoil(records[from], dice),
      () => spoil(records[from], dice),
    ])();
  }
  return records;
}

function checkRuns(events) {
  let [isInRun, isInStep] = [false, false];
  for (const { type, runId } of events.filter(({ runId }) => runId)) {
    assert.equal(isInRun, type !== "run.start", `${type} in run ${runId}`);
    isInRun = type !== "run.done";
    if (type === "step.start" || type === "step.done") {
      assert.equal(isInStep, type === "step.done", "steps overlap");
      isInStep = !isInStep;
    }
  }
  assert.deepEqual([isInRun, isInStep], [false, false]);
}

function checkState({ messages, status, error, threadId, mode, model, threads }) {
  assert.match(status, /^(ready|error)$/);
  assert.notEqual(error?.code, "wasm", error?.message);
  assert.equal(messages[0].role, "user");
  assert.equal(new Set(messages.map(({ id }) => id)).size, messages.length);
  for (const name of [threadId, mode, model]) assert.equal(typeof (name ?? ""), "string");
  for (const { id, title = "" } of threads) assert.equal(typeof id + typeof title, "stringstring");
  for (const message of messages) {
    assert.notEqual(message.status, "running");
    for (const part of message.parts) {
      const isText = part.type === "text" || part.type === "reasoning";
      const fields = [
        "type",
        ...(isText ? ["text"] : []),
        ...(part.type === "file" ? ["url"] : []),
      ];
      for (const field of fields) assert.equal(typeof part[field], "string", JSON.stringify(part));
      assert.doesNotMatch(part.state ?? "", /streaming/);
    }
  }
}

describe("a damaged stream leaves a sound chat", () => {
  test.for([
    ["ai-sdk", () => Object.values(aiSdkStreams)],
    ["ag-ui", () => Object.values(agUiStreams)],
    ["mastra-turn", () => recorded("mastra")],
    ["selectools", () => recorded("selectools")],
  ])("in %s", { timeout: ROUNDS * 200 }, async ([protocol, load]) => {
    const streams = load();
    const reported = vi.spyOn(console, "error");
    for (let seed = 0; seed < ROUNDS; seed++) {
      const dice = random(protocol, seed);
      const records = damaged(dice.pick(streams), dice);
      const server = backend(({ method }) =>
        method === "POST" ? sse(...records, "[DONE]") : "{}",
      );
      const chat = chatOn({ protocol, ...server });
      await chat.sendMessage("Hi");
      await idle();
      try {
        checkRuns(chat.events);
        checkState(chat.getState());
      } catch (cause) {
        throw new Error(`Seed ${seed}: ${cause.message}\n${sse(...records)}`, { cause });
      }
    }
    expect(reported).not.toHaveBeenCalled();
  });
});
