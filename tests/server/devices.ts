import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { onTestFinished } from "vitest";

/**
 * A chat on a handler, over a network that a test controls. `net.handler` may be replaced, as a
 * load balancer would, and `net.cut()` breaks every open response.
 */
export function deviceOn(handler, userId, chatOptions = {}, connectOptions = {}) {
  const open = new Set();
  const net = {
    handler,
    isOffline: false,
    posts: [],
    received: "",
    cut: () => open.forEach((cut) => cut()),
    connections: () => open.size,
  };
  async function fetch(url, init) {
    if (net.isOffline) throw new TypeError("Failed to fetch");
    net.posts.push(JSON.parse(init.body));
    const response = await net.handler(new Request(url, { ...init, signal: undefined }));
    const reader = response.body.getReader();
    let cut;
    const cancel = () => (open.delete(cut), reader.cancel());
    const body = new ReadableStream({
      start: (controller) =>
        void open.add((cut = () => (controller.error(new TypeError("terminated")), cancel()))),
      async pull(controller) {
        const { done, value } = await reader.read();
        if (!open.has(cut)) return;
        if (done) return (open.delete(cut), controller.close());
        net.received += new TextDecoder().decode(value);
        controller.enqueue(value);
      },
      cancel,
    });
    return new Response(body, response);
  }
  const agent = connect({
    protocol: "millrace",
    url: "http://app.test/chat",
    threads: "server",
    headers: { "x-user": userId },
    fetch,
    ...connectOptions,
  });
  const chat = createChat({ agent, ...chatOptions });
  onTestFinished(() => chat.dispose());
  const events = [];
  chat.listen((event) => events.push(event));
  return { ...chat, agent, net, events };
}
