import { createOpenAI } from "@ai-sdk/openai";
import { useChat } from "@ai-sdk/react";
import { convertToModelMessages, jsonSchema, streamText, toUIMessageStream } from "ai";
import { mount, SEARCH_SCHEMA, timedFetch } from "../page.jsx";

const openai = createOpenAI({
  apiKey: "none",
  baseURL: `${location.origin}/v1`,
  fetch: timedFetch,
});
const model = openai.chat("gpt-4o");
const tools = { search: { inputSchema: jsonSchema(SEARCH_SCHEMA) } };

async function sendMessages({ messages }) {
  const { stream } = streamText({ model, tools, messages: await convertToModelMessages(messages) });
  return toUIMessageStream({ stream, tools });
}

mount(useChat, { transport: { sendMessages } });
