// Pi: Agent over the two API modules, imported directly so that no model catalogue is bundled.
import { Agent } from "@earendil-works/pi-agent-core";
import { streamSimple as anthropic } from "@earendil-works/pi-ai/api/anthropic-messages";
import { streamSimple as openai } from "@earendil-works/pi-ai/api/openai-completions";

export function create({ provider, model: id, fetch, baseURL, history, tool, show }) {
  const [api, stream] =
    provider === "openai" ? ["openai-completions", openai] : ["anthropic-messages", anthropic];
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const model = {
    id,
    name: id,
    api,
    provider,
    baseUrl: baseURL,
    reasoning: false,
    input: ["text"],
    cost,
    contextWindow: 1e6,
    maxTokens: 4096,
  };
  const reply = {
    api,
    provider,
    model: id,
    stopReason: "stop",
    usage: { ...cost, totalTokens: 0, cost: { ...cost, total: 0 } },
  };
  const agent = new Agent({
    initialState: {
      model,
      messages: history.map(({ role, text }) => ({
        role,
        content: [{ type: "text", text }],
        timestamp: 0,
        ...(role === "assistant" && reply),
      })),
      // Pi always runs a called tool; this one ends the loop.
      tools: tool
        ? [
            {
              name: tool.name,
              label: tool.name,
              description: tool.description,
              parameters: tool.schema,
              execute: async () => ({ content: [], terminate: true }),
            },
          ]
        : [],
    },
    streamFn: (m, context, options) => stream(m, context, { ...options, apiKey: "unused", fetch }),
  });
  agent.subscribe(() => {
    const message = agent.state.streamingMessage;
    const part = message?.role === "assistant" ? message.content.at(-1) : undefined;
    show(part?.text, part?.arguments);
  });
  return {
    async send(text) {
      await agent.prompt(text);
      if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
    },
    result() {
      const part = agent.state.messages.findLast((m) => m.role === "assistant").content.at(-1);
      return { text: part.text, input: part.arguments };
    },
  };
}
