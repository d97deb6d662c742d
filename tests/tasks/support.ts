// Models that answer by what they are asked, since tasks and crashes leave no fixed order of requests.

import { mockModel, turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { expect } from "vitest";
import { agentOn, simpleTool } from "../support/agent.js";

export const poll = (read) => expect.poll(read, { interval: 5, timeout: 15_000 });
export const textOf = ({ parts }) => parts.map((part) => part.text ?? "").join("");
export const statusesOf = (chat) => chat.getState().tasks.map(({ status }) => status);
export const lastText = (chat) => textOf(chat.getState().messages.at(-1));

/** The results of tasks that a request holds. */
export const resultsIn = ({ body }) =>
  body.messages
    .filter(({ role, content }) => role === "tool" && /^The task \S+ \(/.test(content))
    .map(({ content }) => content);

/** Makes the calls that a message lists, as `name` or `name:task`. It repeats the results that it is given. */
export function leadModel(before = () => {}) {
  async function respond(request) {
    await before(request);
    const { role, content } = request.body.messages.at(-1);
    const asked = request.body.messages.findLast((message) => message.role === "user").content;
    if (role === "tool")
      return turn.text(resultsIn(request).includes(content) ? `Read: ${content}` : "Under way.");
    if (!asked.startsWith("do ")) return turn.text(`Echo: ${asked}`);
    const calls = asked
      .slice(3)
      .split(" ")
      .map((word) => word.split(":"));
    return turn.toolCalls(
      calls.map(([name, task = name]) => ({ name, input: { task, taskId: task } })),
    );
  }
  return mockModel(respond, { strict: true });
}

/** A sub-agent that calls `work` once for each step, and then reports. */
export function worker(steps, work, { tool, maxCost, ...options } = {}) {
  const model = mockModel(({ body: { messages } }) => {
    const task = messages.findLast(({ role }) => role === "user").content;
    const step = messages.filter(({ role }) => role === "tool").length;
    return step < steps ? turn.toolCall("work", { task, step }) : turn.text(`Found ${task}`);
  });
  const tools = { work: simpleTool(work, tool) };
  const agent = agentOn(model, { tools, maxCost });
  return Object.assign(subagent({ agent, description: "Works", ...options }), {
    requests: model.requests,
    tools,
  });
}
