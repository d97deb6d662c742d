// The page's side of `handler.aiSdk`: what the AI SDK's own chat lacks to outlive reloads and outages.

import { MillraceError } from "../shim/error.js";
import { backoffMs } from "../shim/http/backoff.js";
import { sequence } from "../shim/sequence.js";
import { isOtherUser } from "../shim/remote/other-user.js";
import { KeptMessages } from "./kept.js";
import {
  asNetworkError,
  type Fetch,
  isOutage,
  type ListedMessage,
  newIn,
  request,
  userIn,
  withUser,
} from "./requests.js";

const LONGEST_WAIT_MS = 5_000;
const QUERY = /(?=\?|$)/;

/** What `useChat` returns. */
export interface FollowedChat<Message> {
  setMessages(update: (messages: Message[]) => Message[]): void;
  resumeStream(): Promise<void>;
  sendMessage(message: Message): Promise<void>;
}

export interface DurableChat {
  /** For the chat's `DefaultChatTransport`. It posts only what is new, and again after an outage. */
  fetch(url: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Loads the history and joins any live reply, now and after a broken connection. Call the result to end that. */
  follow<Message extends ListedMessage>(chat: FollowedChat<Message>): () => void;
  /** Ends the reply on the server, as soon as that can be reached. */
  stop(): Promise<void>;
}

/**
 * Connects one chat of the AI SDK to a `handler.aiSdk` that has a store.
 *
 * @example
 * import type { FollowedChat } from "millrace/ai-sdk";
 * declare const chat: FollowedChat<Message>; // useChat({ id, transport }), whose transport has `durable.fetch`
 * const durable = durableChat();
 * const unfollow = durable.follow(chat);
 */
export function durableChat({ fetch: send = fetch }: { fetch?: Fetch } = {}): DurableChat {
  const connection = new ChatConnection(send);
  return {
    fetch: (url, init = {}) =>
      init.method === "POST" ? connection.post(`${url}`, init) : connection.join(`${url}`, init),
    follow: (chat) => connection.follow(chat as unknown as FollowedChat<ListedMessage>),
    stop: () => connection.stop(),
  };
}

interface Posted {
  id: string;
  messages?: ListedMessage[];
  trigger?: string;
  messageId?: string;
}

class ChatConnection {
  /** Requests reach the server in the order in which they were made, so a stop follows its post. */
  readonly #inOrder = sequence();
  /** The ids of the user's messages that are still being posted. */
  readonly #unsent = new Set<string>();
  #chat: FollowedChat<ListedMessage> | undefined;
  /** Makes a request below `{api}/{id}`, with the headers of the chat's latest. */
  #ask: ((action: string, init: RequestInit) => Promise<Response>) | undefined;
  /** Where the chat's history is. */
  #historyUrl = "";
  /** Whom the history was first loaded for. The server refuses any later request as someone else. */
  #user: string | undefined;
  #kept: KeptMessages | undefined;
  #isLoaded = false;
  #waitingPosts = 0;
  #failedJoins = 0;
  #joinTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly send: Fetch) {}

  follow(chat: FollowedChat<ListedMessage>): () => void {
    this.#chat = chat;
    // React's strict mode follows twice in a row, which must make one request.
    this.#joinAfter(0);
    return () => {
      this.#chat = undefined;
      clearTimeout(this.#joinTimer);
    };
  }

  async post(url: string, init: RequestInit): Promise<Response> {
    const posted = JSON.parse(init.body as string) as Posted;
    const messages = posted.messages && newIn(posted.messages);
    const last = messages?.at(-1);
    const body = JSON.stringify({ ...posted, messages });
    const id = encodeURIComponent(posted.id);
    this.#remember((action) => url.replace(QUERY, `/${id}/${action}`), init);
    if (last?.role === "user") this.#unsent.add(last.id);
    clearTimeout(this.#joinTimer);
    this.#waitingPosts++;
    const isNew = last?.role === "user" && posted.trigger === "submit-message" && !posted.messageId;
    const keep = (): unknown => isNew && this.#kept?.add(last);
    let isSettled = true;
    try {
      keep();
      const response = await this.#deliver(async () => {
        if (!this.#isLoaded) await this.#load().then(keep);
        return this.#request(url, { ...init, body });
      }, init.signal);
      return this.#watched(response);
    } catch (error) {
      // It waits for its own user to come back.
      isSettled = !(error instanceof MillraceError && isOtherUser(error));
      throw error;
    } finally {
      if (last && isSettled) this.#kept?.remove([last.id]);
      if (last) this.#unsent.delete(last.id);
      this.#waitingPosts--;
    }
  }

  /** A failure is the chat's `error` until a later try succeeds. */
  async join(url: string, init: RequestInit): Promise<Response> {
    this.#remember((action) => url.replace(/stream(?=\?|$)/, action), init);
    const headers = new Headers(init.headers);
    // The reply may end between the two requests.
    headers.set("prefer", "replay");
    try {
      return await this.#inOrder(async () => {
        await this.#load();
        const left = this.#kept?.read().filter(({ id }) => !this.#unsent.has(id)) ?? [];
        // The chat must first be done with this request.
        if (left.length > 0) setTimeout(() => void this.#sendAgain(left));
        // A post's own response takes over.
        if (this.#waitingPosts + left.length > 0) return new Response(null, { status: 204 });
        return this.#watched(await this.#request(url, { ...init, headers }));
      });
    } catch (error) {
      return this.#rejoin(error);
    }
  }

  async stop(): Promise<void> {
    await this.#deliver(async () => this.#ask?.("stop", { method: "POST" }));
  }

  #remember(urlOf: (action: string) => string, { headers, credentials }: RequestInit): void {
    this.#historyUrl = urlOf("messages");
    this.#ask = (action, init) => this.#request(urlOf(action), { headers, credentials, ...init });
  }

  #request(url: string, init: RequestInit): Promise<Response> {
    return request(this.send, withUser(url, this.#user), init);
  }

  /** Each has its first id, so the server takes none twice. */
  async #sendAgain(messages: ListedMessage[]): Promise<void> {
    for (const message of messages) await this.#chat?.sendMessage(message);
  }

  async #load(): Promise<void> {
    const response = await this.#ask?.("messages", { method: "GET" });
    const stored = (await response?.json().catch(asNetworkError)) as ListedMessage[];
    this.#user ??= response && userIn(response);
    if (this.#user) this.#kept ??= new KeptMessages(this.#user, this.#historyUrl);
    this.#kept?.remove(stored.map(({ id }) => id));
    this.#chat?.setMessages((shown) => [
      ...stored.filter(({ id }) => !this.#unsent.has(id)),
      ...shown.filter(({ id }) => this.#unsent.has(id)),
    ]);
    this.#isLoaded = true;
  }

  /** Tries for as long as the outage lasts. */
  #deliver<Value>(attempt: () => Promise<Value>, signal?: AbortSignal | null): Promise<Value> {
    return this.#inOrder(async () => {
      for (let failures = 0; ; failures++) {
        signal?.throwIfAborted();
        try {
          return await attempt();
        } catch (error) {
          if (!isOutage(error)) throw error;
        }
        await new Promise((resolve) => setTimeout(resolve, backoffMs(failures, LONGEST_WAIT_MS)));
      }
    });
  }

  /** The same response. If its body breaks off, the reply is joined again. */
  #watched(response: Response): Response {
    // A browser gives a 204 an empty body, with which no `Response` can be made.
    if (!response.body || response.status === 204) return response;
    const reader = response.body.getReader();
    const body = new ReadableStream<Uint8Array>({
      pull: async (controller) => {
        const reading = reader.read().catch(asNetworkError);
        const { done, value } = await reading.catch((error) => this.#rejoin(error));
        this.#failedJoins = 0;
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    });
    return new Response(body, response);
  }

  #rejoin(error: unknown): never {
    if (isOutage(error) && this.#waitingPosts === 0) {
      this.#joinAfter(backoffMs(this.#failedJoins++, LONGEST_WAIT_MS));
    }
    throw error;
  }

  #joinAfter(delayMs: number): void {
    clearTimeout(this.#joinTimer);
    this.#joinTimer = setTimeout(() => void this.#chat?.resumeStream(), delayMs);
  }
}
