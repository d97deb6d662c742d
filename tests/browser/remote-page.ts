import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { indexedDBStorage } from "millrace/storage";

/** Stands between the page and the network, so that a test can cut every open stream, or delay posts. */
const network = {
  isDown: false,
  streams: [] as AbortController[],
  cut() {
    network.isDown = true;
    for (const stream of network.streams.splice(0)) stream.abort();
  },
  held: undefined as Promise<void> | undefined,
  releasePosts() {},
  holdPosts() {
    network.held = new Promise((resolve) => (network.releasePosts = resolve));
  },
  async fetch(url: string, init: RequestInit) {
    if (init.method === "POST") await network.held;
    if (network.isDown) return Promise.reject(new TypeError("offline"));
    const stream = new AbortController();
    if (url.endsWith("/stream")) network.streams.push(stream);
    return fetch(url, {
      ...init,
      signal: AbortSignal.any([init.signal as AbortSignal, stream.signal]),
    });
  },
};

Object.assign(window, { createChat, connect, indexedDBStorage, network });
