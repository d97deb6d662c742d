import { fatal } from "../../shim/error.js";
import { agentOver } from "../../shim/run/agent.js";
import type { StateChannel } from "../../shim/run/display.js";
import type { Abilities } from "../../shim/run/state.js";
import type { ThreadBackend, ThreadHost } from "../thread/backend.js";
import type { ActiveRun } from "../../shim/run/active-run.js";
import { driveAlone, handlerPort } from "./handler-port.js";
import { followSettings } from "./latest.js";
import { loadAiSdk, loadProtocols } from "../../shim/remote/load-driver.js";
import type { MastraConversation } from "../../shim/remote/mastra/conversation.js";
import {
  checkConnectOptions,
  type ConnectOptions,
  type Protocol,
  type RemoteAgent,
} from "../../shim/remote/options.js";

/** What an agent has open. It shares this with the copies that follow a component's settings. */
interface Connections {
  /** Of the chats whose threads our handler keeps. */
  backends: Set<ThreadBackend>;
  turns: Set<ActiveRun>;
  /** Each chat has one with Mastra, under its display. Calls outside any chat share another. */
  hosts: Map<StateChannel, ThreadHost>;
  conversations: Map<ThreadHost | undefined, Promise<MastraConversation>>;
  isDisposed?: boolean;
}

const KEPT_HISTORY = ["edit", "regenerate", "retry"] as const;
/** A handler's `always` and Mastra's `filesWhileBusy` are lacking until the server says otherwise. */
const LACKS: Record<Protocol, (keyof Abilities)[]> = {
  millrace: ["steer", "always"],
  "ai-sdk": ["steer"],
  "ag-ui": ["steer"],
  mastra: [...KEPT_HISTORY, "changeQueue", "filesWhileBusy", "import", "export"],
  "mastra-turn": [...KEPT_HISTORY, "steer", "import", "export", "setMode"],
  selectools: [
    ...KEPT_HISTORY,
    "steer",
    "files",
    "filesWhileBusy",
    "always",
    "setMode",
    "setModel",
  ],
};

/**
 * An agent whose loop runs on a backend. Nothing is loaded or sent until it is used.
 *
 * @example
 * const chat = createChat({ agent: connect({ protocol: "ai-sdk", url: "/api/chat" }) });
 */
export function connect<Output = unknown>(options: ConnectOptions): RemoteAgent<Output> {
  checkConnectOptions(options);
  return agentFor(options, {
    turns: new Set(),
    hosts: new Map(),
    conversations: new Map(),
    backends: new Set(),
  });
}

function agentFor<Output>(options: ConnectOptions, shared: Connections): RemoteAgent<Output> {
  const { protocol } = options;
  const isMastra = protocol.startsWith("mastra");
  const handler = protocol === "millrace" ? handlerPort(options, shared.backends) : undefined;
  const loadDriver = protocol === "ai-sdk" ? loadAiSdk : loadProtocols;
  const { turns, hosts, conversations } = shared;
  /** Once it is here, a turn is posted without waiting. */
  let driver: Awaited<ReturnType<typeof loadAiSdk>> | undefined;

  function checkUsable(): void {
    if (shared.isDisposed) throw fatal("invalid_options", "The agent has been disposed of.");
  }

  async function conversationOf(host?: ThreadHost): Promise<MastraConversation> {
    checkUsable();
    const opening =
      conversations.get(host) ?? loadProtocols().then(({ converse }) => converse(options, host));
    conversations.set(host, opening);
    const forget = (): boolean => conversations.get(host) === opening && conversations.delete(host);
    opening.catch(forget);
    const conversation = await opening;
    // One that a trap has closed is replaced.
    return conversation.isClosed && forget() ? conversationOf(host) : conversation;
  }

  function close(host?: ThreadHost): void {
    conversations.get(host)?.then(
      (conversation) => conversation.close(),
      () => {},
    );
    conversations.delete(host);
  }

  function openThreads(host: ThreadHost): ThreadBackend {
    hosts.set(host.display, host);
    const open = (): Promise<MastraConversation> => conversationOf(host);
    return {
      ready: open().then((conversation) => conversation.load()),
      close() {
        hosts.delete(host.display);
        close(host);
      },
      stop: async () => (await conversations.get(host))?.cancelPrompts(),
      newThread: async () => (await open()).switchThread(),
      switchThread: async (id) => (await open()).switchThread(id),
      renameThread: async (id, title) => (await open()).renameThread(id, title),
      deleteThread: async (id) => (await open()).deleteThread(id),
      // In the per-turn style, the chat keeps the queue and the choice of model itself.
      ...(protocol === "mastra" && {
        setMode: async (mode) => (await open()).choose({ mode }),
        setModel: async (model) => (await open()).choose({ model }),
        followUp: async (draft, request) =>
          (await open()).sendAside("follow-up", await (draft.whole ?? draft.message), request),
      }),
    };
  }

  const agent = agentOver<Output>({
    async drive(activeRun) {
      checkUsable();
      if (activeRun.request.output) {
        throw fatal("unsupported", "A backend decides its own `output`, so a call cannot set one.");
      }
      turns.add(activeRun);
      void activeRun.done.then(() => turns.delete(activeRun));
      if (options.threads) return driveAlone(activeRun, options);
      if (!isMastra) return (driver ??= await loadDriver()).post(activeRun, options);
      return (await conversationOf(hosts.get(activeRun.display))).drive(activeRun);
    },
    warm: async (history) => (driver ??= await loadDriver()).warm(options, history),
    onEvent: options.onEvent,
    settings: options,
    follow: (latest) => agentFor(followSettings(options, latest), shared),
    reattaches: protocol === "ai-sdk" || protocol === "mastra",
    keepsHistory: isMastra || protocol === "selectools",
    lacks: options.threads ? ["always", "import"] : LACKS[protocol],
    forgetsGrants: protocol !== "millrace",
    ...(protocol === "selectools" && { checkFile: async () => "no-files" as const }),
    ...(isMastra ? { openThreads } : handler),
  });
  return Object.assign(agent, {
    dispose(): void {
      shared.isDisposed = true;
      for (const activeRun of turns) activeRun.detach();
      for (const backend of shared.backends) backend.close();
      for (const host of [...conversations.keys()]) close(host);
    },
  });
}
