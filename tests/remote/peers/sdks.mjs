// A route built on `ai`, an AG-UI agent, and what each package's own client makes of a stream.

import { HttpAgent } from "@ag-ui/client";
import { EventEncoder } from "@ag-ui/encoder";
import { serve } from "@hono/node-server";
import {
  convertToModelMessages,
  readUIMessageStream,
  stepCountIs,
  streamText,
  tool,
  validateUIMessages,
} from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { z } from "zod";

const app = new Hono().use(cors());
app.get("/health", (context) => context.text("ok"));
app.onError((error, context) => context.json({ error: error.message }, 500));

/** Calls the tool that the user names, and then repeats its result. */
function* reply(prompt) {
  const { role, content } = prompt.at(-1);
  if (role === "user") {
    yield {
      type: "tool-call",
      toolCallId: `call-${prompt.length}`,
      toolName: content[0].text,
      input: "{}",
    };
  } else {
    const { output } = content.findLast(({ type }) => type === "tool-result");
    yield { type: "text-start", id: "0" };
    yield { type: "text-delta", id: "0", delta: `Got ${output.value ?? output.type}` };
    yield { type: "text-end", id: "0" };
  }
  const finishReason = { unified: role === "user" ? "tool-calls" : "stop" };
  yield { type: "finish", finishReason, usage: { inputTokens: {}, outputTokens: {} } };
}

app.post("/ai/chat", async (context) => {
  const messages = await validateUIMessages(await context.req.json());
  const inputSchema = z.object({});
  return streamText({
    model: new MockLanguageModelV3({
      doStream: async ({ prompt }) => ({ stream: ReadableStream.from(reply(prompt)) }),
    }),
    messages: await convertToModelMessages(messages),
    tools: {
      weather: tool({ inputSchema, execute: () => "rain" }),
      pay: tool({ inputSchema, needsApproval: true, execute: () => "paid" }),
      locate: tool({ inputSchema }),
    },
    stopWhen: stepCountIs(3),
  }).toUIMessageStreamResponse({
    originalMessages: messages,
    generateMessageId: () => crypto.randomUUID(),
  });
});

app.post("/ai/validate", async (context) =>
  context.json({ messages: await validateUIMessages(await context.req.json()) }),
);

app.post("/ai/convert", async (context) =>
  context.json(await convertToModelMessages(await validateUIMessages(await context.req.json()))),
);

app.post("/ai/read", async (context) => {
  const { chunks, messages } = await context.req.json();
  await validateUIMessages({ messages });
  const stream = readUIMessageStream({
    stream: ReadableStream.from(chunks),
    terminateOnError: true,
  });
  return context.json((await Array.fromAsync(stream)).at(-1));
});

function respond(events) {
  const encoder = new EventEncoder();
  const headers = { "content-type": encoder.getContentType() };
  return new Response(events.map((event) => encoder.encode(event)).join(""), { headers });
}

app.post("/ag-ui/agent", async (context) => {
  const { threadId, runId, messages, tools, state } = await context.req.json();
  const last = messages.at(-1);
  return respond([
    { type: "RUN_STARTED", threadId, runId },
    { type: "STATE_DELTA", delta: [{ op: "add", path: "/runs", value: (state.runs ?? 0) + 1 }] },
    last.role === "tool"
      ? { type: "TEXT_MESSAGE_CHUNK", messageId: runId, delta: `Got ${last.content}` }
      : { type: "TOOL_CALL_CHUNK", toolCallId: runId, toolCallName: tools[0].name, delta: "{}" },
    { type: "RUN_FINISHED", threadId, runId },
  ]);
});

app.post("/ag-ui/read", async (context) => {
  const { events, initialMessages } = await context.req.json();
  const agent = new HttpAgent({
    url: context.req.url,
    initialMessages,
    fetch: async () => respond(events),
  });
  await agent.runAgent();
  return context.json({ messages: agent.messages, state: agent.state });
});

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.argv[2]) });
