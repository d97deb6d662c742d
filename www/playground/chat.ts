import {
  type Chat,
  type ChatOptions,
  createAgent,
  createChat,
  type Message,
  type ModelSettings,
} from "millrace";
import { z } from "zod";
import { structured } from "./stories.js";
import { toolsOn } from "./tools.js";

export type Server = ModelSettings & { baseURL: string };

const schema = z.object({
  city: z.string(),
  stops: z.array(z.object({ time: z.string(), place: z.string() })),
});

function asksForData(messages: Message[]): boolean {
  const parts = messages.findLast(({ role }) => role === "user")?.parts ?? [];
  return parts.some((part) => part.type === "text" && part.text === structured.prompt);
}

export function chatWith(server: Server, storage?: ChatOptions["storage"]): Chat {
  const agent = createAgent({
    ...server,
    system: "Be brief.",
    tools: toolsOn(server),
    output: { schema, shouldFinalize: asksForData },
    compaction: { contextWindow: 32_000 },
  });
  return createChat({ agent, storage });
}
