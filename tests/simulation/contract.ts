// The event contract, and a second way of building a message from events.

import assert from "node:assert/strict";

const sum = (events) =>
  events.reduce(
    (total, event) => total + (event.event ? sum([event.event]) : (event.usage?.outputTokens ?? 0)),
    0,
  );

export function checkEvents(events, result) {
  const types = events.map((event) => event.type);
  assert.equal(types.lastIndexOf("run.start"), 0);
  assert.equal(types.indexOf("run.done"), types.length - 1);
  assert.equal(types.indexOf("error"), result.status === "error" ? types.length - 2 : -1);
  assert.deepEqual(
    events.map((event) => event.seq),
    [...events.keys()],
  );

  let isInStep = false;
  const texts = new Map();
  const running = new Set();
  for (const event of events) {
    const { type, partId, text, toolCallId } = event;
    if (type === "step.start" || type === "step.done") {
      assert.equal(isInStep, type === "step.done", "steps overlap");
      isInStep = !isInStep;
    } else if (type === "step.reset") {
      for (const id of event.partIds) texts.delete(id);
    } else if (/^(text|reasoning)\./.test(type)) {
      assert.ok(isInStep, "content outside a step");
      const before = texts.get(partId) ?? "";
      if (type.endsWith(".delta")) texts.set(partId, before + text);
      else assert.equal(text, before, (texts.delete(partId), "deltas do not join to done"));
    } else if (type === "tool.start") {
      assert.ok(!running.has(toolCallId), "a tool started twice");
      running.add(toolCallId);
    } else if (type === "tool.done" || type === "tool.error" || type === "subagent.done") {
      running.delete(toolCallId);
    }
  }
  assert.deepEqual([isInStep, texts.size, running.size], [false, 0, 0], "something was left open");
  assert.equal(result.steps.length, types.filter((type) => type === "step.done").length);
  assert.equal(result.usage.outputTokens ?? 0, sum(events));
}

/** What a reader sees of a message. */
export function outline(message) {
  const parts = message?.role === "assistant" ? message.parts : [];
  return parts.flatMap((part, index) => {
    const { type, text, toolCallId, state, input, output, errorText } = part;
    if (type === "steering-message") return { id: part.id, steer: part.parts[0].text };
    if (toolCallId) return { id: toolCallId, state, input, output, errorText };
    return text === undefined ? [] : { id: `stored-${index}`, [type]: text };
  });
}

const STATES = {
  "tool.input.done": "input-available",
  "question.asked": "input-available",
  "approval.requested": "approval-requested",
  "tool.done": "output-available",
  "tool.error": "output-error",
  "tool.denied": "output-denied",
};

/** The outline that `events` make of the one that the run began with. */
export function rebuild(start, events) {
  const parts = new Map(start.map((part) => [part.id, { ...part }]));
  for (const event of events) {
    const { type, partId, toolCallId, output, errorText } = event;
    const [kind, stage] = type.split(".");
    const call = parts.get(toolCallId);
    if (type === "step.reset") for (const id of event.partIds) parts.delete(id);
    else if (type === "input.steered") parts.set(event.id, { steer: event.parts[0].text });
    else if (type === "tool.input.start") parts.set(toolCallId, { state: "input-streaming" });
    else if (partId && stage) {
      const before = stage === "delta" ? (parts.get(partId)?.[kind] ?? "") : "";
      parts.set(partId, { [kind]: before + event.text });
    } else if (call && STATES[type]) {
      Object.assign(call, {
        state: STATES[type],
        input: event.input ?? call.input,
        output,
        errorText,
      });
    }
  }
  return [...parts.values()];
}

export function assertSameOutline(actual, expected) {
  // An answer is in the message before any event says so, and only then does the state move on.
  const plain = (parts) =>
    JSON.parse(
      JSON.stringify(parts, (key, value) => (key === "id" ? undefined : value)).replaceAll(
        "approval-responded",
        "approval-requested",
      ),
    );
  assert.deepEqual(plain(actual), plain(expected));
}
