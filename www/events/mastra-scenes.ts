// Plays the frames through the real `connect`, from a stand-in for Mastra's session routes.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { type Frame, sessions } from "./mastra-frames.js";
import { type Moment, observe } from "./moments.js";

const question = "How is the water today?";

/** What the routes answer. The client reads them again when the thread changes. */
function sessionRoutes() {
  const session = { threadId: "thread-1", modeId: "plan", modelId: "mock", running: false };
  const threads = [{ id: "thread-1", title: "Water levels" }];
  const asked = {
    id: "asked",
    role: "user",
    content: { format: 2, parts: [{ type: "text", text: question }] },
  };
  const routes: Record<string, object> = {
    threads: { threads },
    messages: { messages: [asked] },
    modes: { modes: [{ id: "plan" }, { id: "build" }] },
  };
  return {
    answer: (route: string): Response => Response.json(routes[route] ?? session),
    follow({ type, thread, threadId }: Frame): void {
      const created = thread as (typeof threads)[number] | undefined;
      if (created) threads.unshift(created);
      if (type === "thread_deleted")
        threads.splice(
          threads.findIndex(({ id }) => id === threadId),
          1,
        );
      if (created || type === "thread_changed") session.threadId = created?.id ?? String(threadId);
    },
  };
}

/** All that a frame sets off is promises, which are over before the next task. */
function nextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(0);
  return new Promise((resolve) => (port1.onmessage = resolve));
}

/** `frames` has a moment for each of Mastra's events, and `own` for each of ours that they caused. */
export async function playMastraScenes(): Promise<{ frames: Moment[]; own: Moment[] }> {
  const moments = { frames: [], own: [] };
  for (const frames of sessions) await play(frames, moments);
  return moments;
}

async function play(frames: Frame[], moments: { frames: Moment[]; own: Moment[] }): Promise<void> {
  const { readable, writable } = new TextEncoderStream();
  const routes = sessionRoutes();
  const writer = writable.getWriter();
  let onPost: () => void;
  const posted = new Promise<void>((resolve) => (onPost = resolve));
  async function fetch(url: string, { method }: RequestInit): Promise<Response> {
    const route = url.replace(/\?.*/, "").split("/").at(-1) ?? "";
    if (route === "messages" && method === "POST") onPost();
    if (route !== "stream") return routes.answer(route);
    void writer.write(": connected\n\n");
    return new Response(readable, { headers: { "content-type": "text/event-stream" } });
  }
  const chat = createChat({
    agent: connect({ protocol: "mastra", url: "/mastra", resourceId: "demo", fetch }),
  });
  await chat.settled();
  observe(chat, moments.own);
  if (frames[0]?.type === "error") {
    // It takes a message to be refused.
    void chat.sendMessage("And tomorrow?");
    await posted;
  }
  for (const payload of frames) {
    routes.follow(payload);
    const before = chat.getState();
    await writer.write(`data: ${JSON.stringify(payload)}\n\n`);
    await nextTask();
    moments.frames.push({
      payload,
      before,
      after: chat.getState(),
      events: [],
      actions: Object.keys(chat),
    });
  }
  chat.dispose();
}
