// The vendors' own accumulators: one message, with no chat state and no loop.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

export function create({ provider, model, fetch, baseURL, history, tool, show }) {
  const client = new (provider === "openai" ? OpenAI : Anthropic)({
    apiKey: "unused",
    baseURL,
    fetch,
    dangerouslyAllowBrowser: true,
  });

  async function openai(messages) {
    // Partial input is offered only for strict tools.
    const tools = tool && [
      { type: "function", function: { name: tool.name, parameters: tool.schema, strict: true } },
    ];
    const { content, tool_calls } = await client.chat.completions
      .stream({ model, messages, tools })
      .on("content", (_delta, text) => show(text))
      .on("tool_calls.function.arguments.delta", (event) => show("", event.parsed_arguments))
      .finalMessage();
    return { text: content, input: tool_calls?.[0].function.parsed_arguments };
  }

  async function anthropic(messages) {
    const tools = tool && [{ name: tool.name, input_schema: tool.schema }];
    const { content } = await client.messages
      .stream({ model, messages, tools, max_tokens: 4096 })
      .on("text", (_delta, text) => show(text))
      .on("inputJson", (_delta, input) => show("", input))
      .finalMessage();
    return { text: content[0].text, input: content[0].input };
  }

  let result;
  return {
    async send(prompt) {
      const messages = [
        ...history.map((m) => ({ role: m.role, content: m.text })),
        { role: "user", content: prompt },
      ];
      result = await (provider === "openai" ? openai : anthropic)(messages);
    },
    result: () => result,
  };
}
