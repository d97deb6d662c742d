// TanStack AI: ChatClient over an in-page chat(), with no HTTP hop between them and no devtools bridge.
// A streaming tool-call part carries only the raw argument text, so the subscriber gets no partial input.
import { chat } from "@tanstack/ai";
import { createAnthropicChat } from "@tanstack/ai-anthropic";
import { ChatClient, stream } from "@tanstack/ai-client";
import { createOpenaiChatCompletions } from "@tanstack/ai-openai";

export function chatOptions({ provider, model, fetch, baseURL, history, tool }) {
  const createAdapter = provider === "openai" ? createOpenaiChatCompletions : createAnthropicChat;
  const adapter = createAdapter(model, "unused", { baseURL, fetch, dangerouslyAllowBrowser: true });
  const tools = tool && [
    { name: tool.name, description: tool.description, inputSchema: tool.schema },
  ];
  return {
    threadId: "bench",
    initialMessages: history.map(({ id, role, text }) => ({
      id,
      role,
      parts: [{ type: "text", content: text }],
    })),
    connection: stream((messages, _data, _signal, { threadId, runId }) =>
      chat({ adapter, messages, tools, threadId, runId, debug: false }),
    ),
  };
}

export function create(options) {
  const client = new ChatClient(chatOptions(options));
  const latest = () => {
    const message = client.getSnapshot().messages.at(-1);
    const part = message?.role === "assistant" ? message.parts.at(-1) : undefined;
    return { text: part?.content, input: part?.input };
  };
  client.subscribeSnapshot(() => {
    const { text, input } = latest();
    options.show(text, input);
  });
  return {
    async send(text) {
      await client.sendMessage(text);
      if (client.getError()) throw client.getError();
    },
    result: latest,
  };
}
