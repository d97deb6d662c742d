import {
  type Chat,
  type ChatOptions,
  createAgent,
  createChat,
  type Message,
  type ModelSettings,
} from "millrace";
import { z } from "zod";
import { billTools } from "./mcp.js";
import { stories, structured } from "./stories.js";
import { toolsOn } from "./tools.js";

export type Server = ModelSettings & { baseURL: string };

const schema = z.object({
  city: z.string(),
  stops: z.array(z.object({ time: z.string(), place: z.string() })),
});

function promptOf(messages: readonly Message[]): string | undefined {
  const parts = messages.findLast(({ role }) => role === "user")?.parts ?? [];
  return parts.find((part) => part.type === "text")?.text;
}

export function chatWith(server: Server, options: Omit<ChatOptions, "agent"> = {}): Chat {
  const tools = toolsOn(server);
  const agent = createAgent({
    ...server,
    system: "Be brief.",
    tools: async () => ({ ...tools, ...(await billTools()) }),
    output: { schema, shouldFinalize: (messages) => promptOf(messages) === structured.prompt },
    compaction: { contextWindow: 32_000 },
    hooks: {
      afterStep({ messages, result, emit, addSource }) {
        const { followUps, sources = [] } =
          stories.find(({ prompt }) => prompt === promptOf(messages)) ?? {};
        for (const { quote, ...source } of sources) {
          const start = result.text.indexOf(quote);
          if (start >= 0) addSource?.({ ...source, span: { start, end: start + quote.length } });
        }
        if (followUps && result.finishReason === "stop") emit?.("suggestions", followUps);
      },
    },
  });
  return createChat({ agent, ...options });
}
