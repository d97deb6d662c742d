// What an agent on our own handler can do besides a stateless turn.

import type { StateChannel } from "../../shim/run/display.js";
import type { ChatPort as Port } from "../thread/backend.js";
import type { ThreadHost, ThreadStore } from "../thread/backend.js";
import type { Turn } from "../../shim/run/turn.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { offers } from "../../shim/remote/offers.js";
import type { ConnectOptions } from "../../shim/remote/options.js";
import type { ServerThreads } from "./server/index.js";

const load = /* @__PURE__ */ importLazily(() => import("./server/index.js"), "driveAlone");

export interface HandlerPort {
  port: Partial<Port>;
  /** A turn of `threads: "server"`. */
  drive(turn: Turn): Promise<void>;
  close(): void;
}

export interface OpenStores {
  /** By its chat's display, what opens each store. */
  openers: Map<StateChannel, () => Promise<ServerThreads | undefined>>;
  stores: Set<ServerThreads>;
}

export function handlerPort(options: ConnectOptions, { openers, stores }: OpenStores): HandlerPort {
  function openThreads(host: ThreadHost): ThreadStore {
    let store: ServerThreads | undefined;
    async function open(): Promise<ServerThreads | undefined> {
      const { ServerThreads } = await load();
      if (!store && openers.has(host.display))
        stores.add((store = new ServerThreads(options, host)));
      return store;
    }
    openers.set(host.display, open);
    const own: ThreadStore = {
      ready: open().then((opened) => opened?.ready),
      close() {
        openers.delete(host.display);
        if (store && stores.delete(store)) store.close();
      },
    };
    // Actions wait for `ready`, and from then on go to the store itself.
    return new Proxy(own, {
      get(_, name: keyof ThreadStore) {
        const member = (store as ThreadStore | undefined)?.[name];
        return own[name] ?? (typeof member === "function" ? member.bind(store) : member);
      },
    });
  }

  return {
    port: {
      continues: true,
      offer: () => offers.get(options),
      title: async (messages) => (await load()).askTitle(messages, options),
      checkFile: async (type, selection) => (await load()).checkFile(type, selection, options),
      rate: async (feedback) => (await load()).rate(feedback, options, [...stores]),
      ...(options.threads && { openThreads, ownsHistory: true }),
    },
    async drive(turn) {
      const open = openers.get(turn.display);
      if (!open) return (await load()).driveAlone(turn, options);
      const store = await open();
      if (!turn.result) store?.drive(turn);
    },
    close() {
      openers.clear();
      for (const store of stores) store.close();
    },
  };
}
