// Vercel AI SDK. Calls streamText directly, because DirectChatTransport also validates the whole history,
// and declares the tool with jsonSchema(), which skips Zod validation of its input.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import {
  AbstractChat,
  convertToModelMessages,
  jsonSchema,
  streamText,
  toUIMessageStream,
} from "ai";

export function chatOptions({ provider, model: id, fetch, baseURL, history, tool }) {
  const settings = { apiKey: "unused", baseURL, fetch };
  const model =
    provider === "openai" ? createOpenAI(settings).chat(id) : createAnthropic(settings)(id);
  const tools = tool && {
    [tool.name]: { description: tool.description, inputSchema: jsonSchema(tool.schema) },
  };
  return {
    messages: history.map(({ id, role, text }) => ({ id, role, parts: [{ type: "text", text }] })),
    transport: {
      async sendMessages({ messages, abortSignal }) {
        const result = streamText({
          model,
          tools,
          abortSignal,
          maxOutputTokens: 4096,
          messages: await convertToModelMessages(messages),
        });
        return toUIMessageStream({ stream: result.stream, tools });
      },
      reconnectToStream: async () => null,
    },
  };
}

class Chat extends AbstractChat {}

export function create(options) {
  const { messages, transport } = chatOptions(options);
  const latest = () => {
    const message = state.messages.at(-1);
    const part = message.role === "assistant" ? message.parts.at(-1) : undefined;
    return { text: part?.text, input: part?.input };
  };
  const publish = (next) => {
    state.messages = next;
    const { text, input } = latest();
    options.show(text, input);
  };
  // The least that gives immutable snapshots: copies as shallow as the React binding's, without importing React.
  const state = {
    status: "ready",
    messages,
    snapshot: (m) => (m?.parts ? { ...m, parts: m.parts.map((part) => ({ ...part })) } : m),
    pushMessage: (m) => publish([...state.messages, state.snapshot(m)]),
    popMessage: () => publish(state.messages.slice(0, -1)),
    replaceMessage: (i, m) => publish(state.messages.with(i, state.snapshot(m))),
  };
  const chat = new Chat({ state, transport });
  return {
    async send(text) {
      await chat.sendMessage({ text });
      if (chat.error) throw chat.error;
    },
    result: latest,
  };
}
