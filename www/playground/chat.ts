import {
  type Chat,
  type ChatOptions,
  createAgent,
  createChat,
  type Message,
  type ModelSettings,
} from "millrace";
import { z } from "zod";
import { citeStep, withCutTextsCited } from "./citations.js";
import { billTools } from "./mcp.js";
import { stories, structured } from "./stories.js";
import { toolsOn } from "./tools.js";

export type Server = ModelSettings & { baseURL: string };

const schema = z.object({
  city: z.string(),
  stops: z.array(z.object({ time: z.string(), place: z.string() })),
});

export function promptOf(messages: readonly Message[]): string | undefined {
  const parts = messages.findLast(({ role }) => role === "user")?.parts ?? [];
  return parts.find((part) => part.type === "text")?.text;
}

/** @param readPrompt tells which story is being played */
export function chatWith(
  server: Server,
  options: Omit<ChatOptions, "agent"> = {},
  readPrompt = promptOf,
): Chat {
  const storyOf = (messages: readonly Message[]) =>
    stories.find(({ prompt }) => prompt === readPrompt(messages));
  const tools = toolsOn(server);
  const agent = createAgent({
    ...server,
    system: "Be brief.",
    tools: async () => ({ ...tools, ...(await billTools()) }),
    output: { schema, shouldFinalize: (messages) => storyOf(messages) === structured },
    compaction: { contextWindow: 32_000 },
    hooks: {
      afterStep({ messages, result, emit, addSource }) {
        const { followUps, sources } = storyOf(messages) ?? {};
        if (sources) citeStep(messages.at(-1)!, sources, { addSource });
        if (followUps && result.finishReason === "stop") emit?.("suggestions", followUps);
      },
    },
  });
  const chat: Chat = createChat({
    agent,
    ...options,
    onFinish({ message, messages }) {
      if (message.status !== "complete") return;
      const cited = withCutTextsCited(message, storyOf(messages)?.sources ?? []);
      if (cited !== message)
        chat.setMessages((all) => all.map((one) => (one.id === cited.id ? cited : one)));
    },
  });
  return chat;
}
