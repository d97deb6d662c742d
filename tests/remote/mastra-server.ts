import { backend, chatOn, Feed, type Sent } from "./support.js";

/** Mastra's routes in one style, with streams that the test writes to. */
export function mastraChat(protocol: "mastra" | "mastra-turn", options: object = {}) {
  const feeds: Feed[] = [];
  const stored: { session: object; messages?: object[]; threads?: object[] } = { session: {} };
  /** By the last word of a route, an answer in place of the usual one. */
  const answers: Record<string, () => Response> = {};
  const routeOf = ({ url }: Sent) => new URL(url).pathname.split("/").at(-1) as string;
  const server = backend((request) => {
    const route = routeOf(request);
    if (answers[route]) return answers[route]();
    if (route === "stream") return feeds[feeds.push(new Feed()) - 1];
    if (request.method !== "GET") return Response.json({ ok: true });
    return Response.json(route === "me" ? stored.session : stored);
  });
  const url = protocol === "mastra" ? "http://mastra.test/demo" : "http://mastra.test/kit/stream";
  const chat = chatOn({ protocol, url, resourceId: "me", ...server, ...options });

  return {
    chat,
    stored,
    answers,
    feeds,
    /** What was posted, as `[route, body]`. */
    posts: () =>
      server.requests
        .filter((request) => request.method !== "GET" && routeOf(request) !== "sessions")
        .map((request) => [routeOf(request), request.body]),
    /** Sends a message, and returns the stream once the server has it. */
    async say(text: string): Promise<Feed> {
      const before = this.posts().length;
      void chat.sendMessage(text);
      const isTurn = ([route]: string[]) => route === "messages" || route === "stream";
      await until(() => this.posts().slice(before).some(isTurn) && feeds.length > 0);
      return feeds.at(-1) as Feed;
    },
  };
}

/** Nothing here waits on a socket, so one turn of the event loop runs all that can run. */
export function idle(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

export async function until(isMet: () => unknown): Promise<void> {
  do await idle();
  while (!isMet());
}

export function reply(id: string, ...parts: (string | object)[]) {
  const content = {
    parts: parts.map((text) => (typeof text === "string" ? { type: "text", text } : text)),
  };
  return { id, role: "assistant", content };
}

export function prompt(id: string, contents: string) {
  return {
    id,
    role: "signal",
    content: { parts: [{ type: "data-user-message", data: { contents } }] },
  };
}

export function started(text: string) {
  return [
    { type: "agent_start" },
    { type: "message_start", message: prompt(`echo-${text}`, text) },
  ];
}
