import { createAgent, tool } from "millrace";

const get_weather = tool({
  description: "Get the weather in a city.",
  inputSchema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  execute: () => "sunny",
});

/** Streams one run, and sums it up as JSON that can leave the page. */
async function ask(question, { withTool, ...options }) {
  const agent = createAgent({ ...options, tools: withTool ? { get_weather } : {} });
  const deltas = [];
  const toolOutputs = [];
  const notices = [];
  const run = agent.stream(question);
  try {
    for await (const event of run) {
      if (event.type === "text.delta") deltas.push(event.text);
      if (event.type === "notice") notices.push(event.text);
      if (event.type === "tool.done") toolOutputs.push(event.output);
    }
  } catch ({ code, status, message }) {
    return { error: { code, status, message } };
  }
  const { status, text, usage, steps } = await run.result;
  const calls = steps.flatMap((step) => step.toolCalls);
  return { status, text, usage, deltas, toolOutputs, notices, calls };
}

Object.assign(window, { ask });
