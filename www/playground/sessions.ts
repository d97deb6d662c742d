// The three things that the playground's chat can talk to.

import type { Chat } from "millrace";
import { indexedDBStorage } from "millrace/storage";
import { replay } from "millrace/testing";
import { chatWith } from "./chat.js";
import { mockServer } from "./mock.js";
import { KeptRecording } from "./recording.js";
import { dialectOf } from "./server-form.js";
import type { Settings } from "./settings.js";

export interface Session {
  chat: Chat;
  /** Absent for the script. */
  description?: string;
  recording?: KeptRecording;
}

const storage = indexedDBStorage({ name: "millrace-demo" });

export function mockSession(): Session {
  return { chat: chatWith(mockServer(), { storage, titles: true }) };
}

/** All servers share one list of threads, so that a conversation can go on with another model. */
export function serverSession(settings: Settings, token?: string): Session {
  const { baseURL, model, dialect, thinkTags } = settings;
  const server = { baseURL, model, dialect, token, compat: { thinkTags } };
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
    compat: { thinkTags },
  });
  return { chat, description: `${file.name}: send anything to play its next reply` };
}
