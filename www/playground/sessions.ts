// The things that the playground's chat can talk to.

import { type Chat, createAgent, createChat } from "millrace";
import { pageModel } from "millrace/page-model";
import { indexedDBStorage } from "millrace/storage";
import { chatWith, type Server } from "./chat.js";
import { CONTEXT_TOKENS, engineFor, type Gguf } from "./gguf.js";
import { mockServer } from "./mock.js";
import { Playback } from "./playback.js";
import { KeptRecording } from "./recording.js";
import type { Settings } from "./settings.js";
import { weather } from "./tools.js";

export interface Session {
  chat: Chat;
  /** Absent for the script. */
  description?: string;
  recording?: KeptRecording;
  playback?: Playback;
  isServer?: boolean;
  /** The model that runs in the page, and the way to free its memory. */
  gguf?: Gguf;
  free?(): void;
}

const storage = indexedDBStorage({ name: "millrace-demo" });

export function mockSession(): Session {
  const server = mockServer();
  return recorded(server, new KeptRecording(server.fetch));
}

function recorded(server: Server, recording: KeptRecording, id?: string): Session {
  const { model, fetch: send = (url, init) => fetch(url, init) } = server;
  // Titles are not recorded, since a recording is played reply by reply.
  const titles = { model: { model, fetch: send } };
  const chat = chatWith({ ...server, fetch: recording.fetch }, { id, storage, titles });
  recording.follow(chat);
  return { chat, recording };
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
  const session = recorded(server, new KeptRecording(undefined, token), "server");
  return { ...session, description: `${model} at ${baseURL}`, isServer: true };
}

export async function replaySession(file: File, thinkTags = false): Promise<Session> {
  const playback = new Playback(JSON.parse(await file.text()), thinkTags || undefined);
  return { chat: playback.chat, description: file.name, playback };
}
