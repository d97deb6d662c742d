// Compiled against each major version of `ai`, and never run: its tools, schemas and messages fit as they are.

import {
  convertToModelMessages,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
  type InferUITools,
  dynamicTool,
  jsonSchema,
  tool as theirTool,
  type ToolSet,
  zodSchema,
} from "ai";
import { createAgent, type InferTools, tool } from "millrace";
import { useChat, useObject } from "millrace/react";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const place = z.object({ city: z.string() });
const tools = {
  weather: theirTool({
    description: "Weather in a city",
    inputSchema: place,
    onInputDelta: ({ inputTextDelta }) => console.log(inputTextDelta),
    execute: async ({ city }, { abortSignal, messages }) => {
      abortSignal?.throwIfAborted();
      return { celsius: city.length + messages.length };
    },
  }),
  count: theirTool({
    inputSchema: jsonSchema<{ to: number }>({ type: "object" }),
    async *execute({ to }) {
      yield to;
    },
  }),
  locate: theirTool({ inputSchema: zodSchema(z.object({})), outputSchema: place }),
  confirm: theirTool({ inputSchema: place }),
  anything: dynamicTool({ inputSchema: place, execute: async () => 1 }),
};
declare const loose: ToolSet;

const settings = { model: "m", baseURL: "/v1" };
createAgent({ ...settings, tools });
createAgent({ ...settings, tools: loose, modes: { plan: { tools: () => tools } } });

type Tools = InferTools<typeof tools>;
expectTypeOf<Tools["weather"]>().toEqualTypeOf<{
  input: { city: string };
  output: { celsius: number };
}>();
expectTypeOf<Tools["count"]>().toEqualTypeOf<{ input: { to: number }; output: number }>();
expectTypeOf<Tools["locate"]["output"]>().toEqualTypeOf<{ city: string }>();
expectTypeOf<Tools["confirm"]>().toEqualTypeOf<{ input: { city: string }; output: unknown }>();

const wrapped = tool({ ...tools.weather, toModelOutput: ({ celsius }) => celsius.toFixed(1) });
createAgent({ ...settings, tools: { wrapped } });
expectTypeOf<InferTools<{ wrapped: typeof wrapped }>["wrapped"]>().toEqualTypeOf<
  Tools["weather"]
>();

type Mine = UIMessage<
  { sentAt: number },
  { note: string },
  InferUITools<Pick<typeof tools, "locate">>
>;
declare const stored: Mine[];
const chat = useChat<Mine>({
  agent: createAgent(settings),
  messages: stored,
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
  onToolCall({ toolCall }) {
    if (toolCall.dynamic) return;
    const { toolName, toolCallId } = toolCall;
    void chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
    // @ts-expect-error -- `city` is a string
    void chat.addToolOutput({ tool: toolName, toolCallId, output: { city: 1 } });
  },
});
void convertToModelMessages(chat.messages);
for (const part of chat.messages.flatMap(({ parts }) => parts)) {
  if (isToolUIPart(part)) getToolName(part);
}

const { object } = useObject({ api: "/api/place", schema: zodSchema(place) });
expectTypeOf(object).toEqualTypeOf<{ city?: string } | undefined>();
