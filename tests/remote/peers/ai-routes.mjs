// The routes of an app built on `ai` 5, 6 or 7, over a model that repeats what it is told.

import { serve } from "@hono/node-server";
import * as ai from "ai";
import { Hono } from "hono";
import { z } from "zod";

const isFive = !ai.wrapImageModel;

/** Calls the tool `weather` if the user names it, fails halfway at `fail`, and otherwise echoes. */
function* reply({ prompt, responseFormat }) {
  const { role, content } = prompt.at(-1);
  const said = role === "tool" ? content[0].output.value : content[0].text;
  const isCall = said === "weather";
  if (isCall) {
    yield { type: "tool-call", toolCallId: `call-${prompt.length}`, toolName: said, input: "{}" };
  } else {
    const isJson = responseFormat?.type === "json";
    const text = isJson ? JSON.stringify({ words: said.split(" ") }) : `${prompt.length}: ${said}`;
    yield { type: "text-start", id: "0" };
    for (const delta of text.match(/.{1,3}/gsu)) {
      yield { type: "text-delta", id: "0", delta };
      if (said === "fail") return yield { type: "error", error: new Error("Overloaded") };
    }
    yield { type: "text-end", id: "0" };
  }
  const unified = isCall ? "tool-calls" : "stop";
  yield isFive
    ? { type: "finish", finishReason: unified, usage: {} }
    : { type: "finish", finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} } };
}

const settings = {
  model: {
    specificationVersion: isFive ? "v2" : "v3",
    provider: "test",
    modelId: "echo",
    supportedUrls: {},
    doStream: async (options) => ({ stream: ReadableStream.from(reply(options)) }),
  },
  onError() {},
};

async function answer(messages, onFinish) {
  const tools = { weather: ai.tool({ inputSchema: z.object({}), execute: () => "rain" }) };
  const checked = await ai.validateUIMessages({ messages, tools });
  return ai
    .streamText({
      ...settings,
      tools,
      messages: await ai.convertToModelMessages(checked),
      stopWhen: ai.stepCountIs(3),
    })
    .toUIMessageStreamResponse({
      originalMessages: checked,
      generateMessageId: () => crypto.randomUUID(),
      onFinish,
    });
}

const app = new Hono();
app.get("/health", (context) => context.text("ok"));
app.post("/chat", async (context) => answer((await context.req.json()).messages));

/** Keeps the history itself, and is sent only the last message. */
const stored = new Map();
app.get("/stored/:id", (context) => context.json(stored.get(context.req.param("id"))));
app.post("/stored", async (context) => {
  const { id, message, trigger, messageId } = await context.req.json();
  const history = stored.get(id) ?? [];
  const replaced = trigger === "submit-message" && messageId ? messageId : message.id;
  const at = history.findIndex((it) => it.id === replaced);
  const messages = [...(at < 0 ? history : history.slice(0, at)), message];
  return answer(messages, (finished) => void stored.set(id, finished.messages));
});

app.post("/completion/:protocol", async (context) => {
  const result = ai.streamText({ ...settings, prompt: (await context.req.json()).prompt });
  const isText = context.req.param("protocol") === "text";
  return isText ? result.toTextStreamResponse() : result.toUIMessageStreamResponse();
});

app.post("/object", async (context) => {
  const [schema, prompt] = [z.object({ words: z.array(z.string()) }), await context.req.json()];
  const result = isFive
    ? ai.streamObject({ ...settings, schema, prompt })
    : ai.streamText({ ...settings, output: ai.Output.object({ schema }), prompt });
  return result.toTextStreamResponse();
});

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.argv[2]) });
