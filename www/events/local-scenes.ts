// Short runs of the real loop, which between them cause every event that it has.

import {
  type AgentOptions,
  type Chat,
  type ChatOptions,
  createAgent,
  createChat,
  type Message,
  tool,
} from "millrace";
import { pageModel } from "millrace/page-model";
import { memoryStorage } from "millrace/storage";
import { mockModel, type Turn, turn } from "millrace/testing";
import { askUser, subagent, todos } from "millrace/tools";
import { type Moment, observe } from "./moments.js";

interface Scene {
  turns?: Turn[];
  agent?: Partial<AgentOptions>;
  chat?: Partial<ChatOptions>;
  /** By default, one message is sent. */
  play?(chat: Chat): Promise<unknown>;
}

const question = "How is the water today?";
const inputSchema = { type: "object" };
const answer = turn.text("The race is running high.");
const model = (turns: Turn[]) => ({
  model: "mock",
  baseURL: "/mock",
  fetch: mockModel(turns, { deltaLength: 12 }),
});
const said = (id: string, role: Message["role"], text: string): Message => ({
  id,
  role,
  parts: [{ type: "text", text }],
});

/** For what `mockModel` cannot say. */
const streamOf = (frame: object) => async () => new Response(`data: ${JSON.stringify(frame)}\n\n`);

const engine = {
  async *createChatCompletion() {
    yield { choices: [{ delta: { content: "The race is running high." }, finish_reason: "stop" }] };
  },
};

const tools = {
  gauge: tool({
    inputSchema,
    async *execute(_, { shell, emit, setMetadata }) {
      yield { reading: "under way" };
      shell("level: 1.4 m\n");
      emit?.("level", { metres: 1.4 });
      setMetadata?.({ gauge: "north" });
      yield { metres: 1.4 };
    },
  }),
  pump: tool({ inputSchema, execute: () => Promise.reject(new Error("The pump is dry")) }),
  openSluice: tool({ inputSchema, needsApproval: true, execute: () => "open" }),
  ask: askUser(),
  todos: todos(),
};

const scenes = (): Scene[] => [
  { turns: [turn.text("The race is running high.", { reasoning: "It rained all night." })] },
  {
    turns: [
      turn.toolCall("gauge", { station: "upper weir" }),
      turn.toolCall("pump"),
      turn.toolCall("todos", { todos: [{ content: "Check the weir", status: "in_progress" }] }),
      turn.toolCall("ask", { question: "Which weir?", options: ["Upper", "Lower"] }),
    ],
  },
  {
    turns: [turn.toolCall("openSluice", { gate: 3 }), answer],
    async play(chat) {
      await chat.sendMessage(question);
      const id = chat.getState().pending[0]?.id ?? "";
      await chat.addToolApprovalResponse({ id, approved: true, input: { gate: 1 } });
    },
  },
  {
    turns: [turn.toolCall("openSluice", { gate: 2 }), answer],
    async play(chat) {
      await chat.sendMessage(question);
      await chat.addToolApprovalResponse({
        id: chat.getState().pending[0]?.id ?? "",
        approved: false,
      });
    },
  },
  {
    turns: [turn.toolCall("scout", { task: "Walk the bank" }), answer],
    agent: {
      tools: { scout: subagent({ agent: createAgent(model([answer])), description: "Looks" }) },
    },
  },
  { turns: [answer, turn.text('{"high":true}')], agent: { output: { schema: inputSchema } } },
  { turns: [turn.text('{"high":true}')], agent: { output: { schema: inputSchema } } },
  {
    turns: [turn.text("A first try, cut", { cut: true }), turn.error(503), answer],
    agent: { retry: { maxRetries: 1, initialDelayMs: 0 }, fallbackModels: ["spare"] },
  },
  {
    agent: {
      model: pageModel(async ({ onProgress }) => {
        onProgress({ progress: 0.4 });
        return engine;
      }),
      baseURL: undefined,
      fetch: undefined,
    },
  },
  { turns: [turn.error(403, { message: "This model is not on your plan." })] },
  {
    turns: [answer],
    agent: { guardrails: { input: [{ name: "calm", check: () => ({ block: "Alarming" }) }] } },
  },
  {
    turns: [answer],
    agent: { guardrails: { input: [{ name: "brief", check: () => ({ rewrite: "Water?" }) }] } },
  },
  {
    turns: [turn.text("They spoke of rain."), answer],
    agent: { tools: {}, compaction: { contextWindow: 400, keepRecent: 1 } },
    chat: {
      messages: [
        said("a", "user", "Rain?"),
        said("b", "assistant", "Rain, and more rain. ".repeat(80)),
      ],
    },
  },
  ...(["steer", "queue"] as const).map((whenBusy) => ({
    turns: [turn.toolCall("gauge"), answer, answer],
    chat: { whenBusy },
    play: (chat: Chat) =>
      Promise.all([chat.sendMessage(question), chat.sendMessage("In metres, please.")]),
  })),
  {
    agent: {
      fetch: streamOf({
        choices: [
          {
            delta: {
              content: "The race is running high.",
              annotations: [
                {
                  url_citation: {
                    url: "https://example.com/levels",
                    title: "River levels",
                    start_index: 0,
                    end_index: 25,
                  },
                },
              ],
              images: [{ image_url: { url: "https://example.com/chart.png" } }],
            },
            finish_reason: "stop",
          },
        ],
      }),
    },
  },
  {
    agent: {
      dialect: "gemini",
      fetch: streamOf({
        candidates: [
          {
            content: { parts: [{ text: "", thoughtSignature: "c2lnbmVk" }] },
            finishReason: "STOP",
          },
        ],
      }),
    },
  },
  {
    turns: [answer, answer],
    agent: { modes: { plan: {}, build: {} } },
    chat: { storage: memoryStorage() },
    async play(chat) {
      await chat.sendMessage(question);
      await chat.setMode("build");
      await chat.setModel("larger");
      const first = chat.getState().threadId ?? "";
      await chat.renameThread(first, "Water levels");
      await chat.newThread();
      await chat.sendMessage("And tomorrow?");
      const second = chat.getState().threadId ?? "";
      await chat.switchThread(first);
      await chat.deleteThread(second);
    },
  },
];

export async function playLocalScenes(): Promise<Moment[]> {
  const moments: Moment[] = [];
  for (const { turns = [], agent, chat: options, play } of scenes()) {
    const chat = createChat({
      ...options,
      agent: createAgent({ ...model(turns), tools, ...agent }),
    });
    await chat.settled();
    observe(chat, moments);
    await (play ? play(chat) : chat.sendMessage(question));
    await chat.settled();
    chat.dispose();
  }
  return moments;
}
