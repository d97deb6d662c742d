// A lead that hands three topics to background sub-agents of ten steps each.

import { turn } from "millrace/testing";
import { expect } from "vitest";

export const TOPICS = ["owls", "bats", "moths"];
export const STEPS = 10;

/** Plays the lead and its sub-agents. Only a sub-agent has the tool `work`. */
export function playResearch({ body: { messages, tools } }) {
  const asked = messages.findLast(({ role }) => role === "user").content;
  if (tools.some((tool) => tool.function.name === "work")) {
    const step = messages.filter(({ role }) => role === "tool").length;
    return step < STEPS
      ? turn.toolCall("work", { topic: asked, step })
      : turn.text(`Found ${asked}`);
  }
  if (asked !== "Research" || messages.at(-1).role === "tool") return turn.text("Noted.");
  return turn.toolCalls(TOPICS.map((task) => ({ name: "research", input: { task } })));
}

export const findingsIn = (messages) =>
  messages
    .flatMap(({ parts }) => parts.filter(({ type }) => type === "tool-await_task"))
    .map(({ output }) => output?.output)
    .sort();

export const FINDINGS = TOPICS.map((topic) => `Found ${topic}`).sort();

/** A kill between a checkpoint and its tool leaves that step undone, for each sub-agent at most. */
export function expectEachStepOnce(steps, kills) {
  const names = steps.map(({ topic, step }) => `${topic} ${step}`);
  expect(names).toEqual([...new Set(names)]);
  expect(names.length).toBeGreaterThanOrEqual(TOPICS.length * (STEPS - kills));
}
