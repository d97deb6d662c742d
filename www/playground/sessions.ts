// The things that the playground's chat can talk to.

import { type Chat, createAgent, createChat } from "millrace";
import { pageModel } from "millrace/page-model";
import { indexedDBStorage } from "millrace/storage";
import { replay } from "millrace/testing";
import { chatWith } from "./chat.js";
import { CONTEXT_TOKENS, engineFor, type Gguf } from "./gguf.js";
import { mockServer } from "./mock.js";
import { KeptRecording } from "./recording.js";
import { dialectOf } from "./server-form.js";
import type { Settings } from "./settings.js";
import { weather } from "./tools.js";

export interface Session {
  chat: Chat;
  /** Absent for the script. */
  description?: string;
  recording?: KeptRecording;
  /** The model that runs in the page, and the way to free its memory. */
  gguf?: Gguf;
  free?(): void;
}

const storage = indexedDBStorage({ name: "millrace-demo" });

export function mockSession(): Session {
  return { chat: chatWith(mockServer(), { storage, titles: true }) };
}

/** A small model has little room and reads slowly, so it gets one tool, and is asked not to think. */
export function pageSession(gguf: Gguf): Session {
  const { load, free } = engineFor(gguf);
  const agent = createAgent({
    model: pageModel(load, { modelId: gguf.name }),
    tools: { weather },
    temperature: 0,
    maxOutputTokens: 512,
    extraBody: { chat_template_kwargs: { enable_thinking: false } },
    compaction: { contextWindow: CONTEXT_TOKENS },
  });
  const chat = createChat({ agent, id: "page", storage });
  return { chat, description: `${gguf.name}, in this page`, gguf, free };
}

/** All servers share one list of threads, so that a conversation can go on with another model. */
export function serverSession(settings: Settings, token?: string): Session {
  const { baseURL, model, dialect, thinkTags } = settings;
  const server = { baseURL, model, dialect, token, compat: { thinkTags: thinkTags || undefined } };
  const recording = new KeptRecording(() => chat.getState().threadId ?? "", token);
  const chat: Chat = chatWith(
    { ...server, fetch: recording.fetch },
    {
      id: "server",
      storage,
      // Unrecorded, since a recording is played reply by reply.
      titles: { model: { model, fetch: (url, init) => fetch(url, init) } },
      onEvent: ({ type }) => (type === "step.done" || type === "run.done") && recording.keep(),
    },
  );
  let listed = chat.getState().threads;
  chat.subscribe(({ threads }) => {
    if (threads === listed) return;
    const kept = new Set(threads.map(({ id }) => id));
    for (const { id } of listed) if (!kept.has(id)) void recording.discard(id);
    listed = threads;
  });
  return { chat, description: `${model} at ${baseURL}`, recording };
}

export async function replaySession(file: File, thinkTags = false): Promise<Session> {
  const recording = JSON.parse(await file.text());
  const chat = chatWith({
    fetch: replay(recording, { delayMs: 20 }),
    model: "recording",
    baseURL: "/replay",
    dialect: dialectOf(recording),
    compat: { thinkTags: thinkTags || undefined },
  });
  return { chat, description: `${file.name}: send anything to play its next reply` };
}
