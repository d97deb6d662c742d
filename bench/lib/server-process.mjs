// One server under measurement: Millrace with or without a store, the AI SDK's stateless route, or a floor.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { serve } from "srvx";

const [kind, baseURL, place] = process.argv.slice(2);

const routes = {
  /** `place` is the database's URL, or empty for no store. */
  async millrace() {
    const { createAgent } = await import("millrace");
    const { createHandler, postgresStore } = await import("millrace/server");
    const { default: pg } = await import("pg");
    const handler = createHandler(createAgent({ model: "test", baseURL }), {
      secret: "a secret that is long enough to sign with",
      store: place ? postgresStore(new pg.Pool({ connectionString: place })) : undefined,
      authorize: (request) => request.headers.get("x-user"),
      onFinish() {},
    });
    return (request) =>
      request.url.endsWith("/ai-sdk") ? handler.aiSdk(request) : handler(request);
  },
  /** `place` is the folder in which the peers are installed. */
  async "ai-sdk"() {
    const peer = (name) =>
      import(pathToFileURL(join(place, "node_modules", name, "dist/index.js")).href);
    const { convertToModelMessages, streamText } = await peer("ai");
    const model = (await peer("@ai-sdk/openai"))
      .createOpenAI({ baseURL, apiKey: "none" })
      .chat("test");
    return async (request) => {
      const messages = await convertToModelMessages((await request.json()).messages);
      return streamText({ model, messages }).toUIMessageStreamResponse();
    };
  },
  /** Passes the provider's bytes on as they come, and parses nothing. */
  pipe: () => async (request) => new Response((await askModel(request)).body),
  /** Sends them all at the end. No route that reads its provider through `fetch` can go lower. */
  read: () => async (request) => new Response(await (await askModel(request)).arrayBuffer()),
};

async function askModel(request) {
  const { messages } = await request.json();
  const body = JSON.stringify({ messages: [{ content: messages.at(-1).parts[0].text }] });
  return fetch(baseURL, { method: "POST", body });
}

const server = serve({
  fetch: await routes[kind](),
  port: 0,
  hostname: "127.0.0.1",
  silent: true,
  gracefulShutdown: false,
});
process.send((await server.ready()).url);
process.on("disconnect", () => process.exit());
