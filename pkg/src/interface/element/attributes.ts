import { createAgent } from "../../shim/agent/create.js";
import type { AgentOptions } from "../../shim/agent/options.js";
import { createChat } from "../../conversation/chat/create.js";
import type { Chat } from "../../conversation/chat/types.js";
import type { ConnectOptions } from "../../shim/remote/options.js";
import type { Agent } from "../../shim/run/types.js";

/** The attributes that describe a chat. A change to any of them begins another. */
export const CHAT_ATTRIBUTES =
  "base-url model dialect system url protocol resource-id threads storage titles".split(" ");

type Read = (attribute: string) => string | undefined;

/** The chat that an element's attributes describe, if they describe one. */
export async function chatFrom(element: Element): Promise<Chat | undefined> {
  const read: Read = (name) => element.getAttribute(name) ?? undefined;
  const agent = await agentFrom(read);
  const id = read("storage");
  const titles = element.hasAttribute("titles") || undefined;
  const resume = element.hasAttribute("resume");
  if (!agent || id === undefined) return agent && createChat({ agent, titles, resume });
  const { indexedDBStorage } = await import("../../conversation/storage/indexed-db.js");
  // A visitor who tries a site's widget should not meet the prompt that Firefox shows.
  const persist = (element.getRootNode() as ShadowRoot).host?.localName !== "millrace-widget";
  return createChat({
    agent,
    titles,
    resume,
    resumeQueue: true,
    id: id || undefined,
    storage: indexedDBStorage({ persist }),
  });
}

/** `connect` and `createAgent` check the values, and name any that is missing. */
async function agentFrom(read: Read): Promise<Agent | undefined> {
  const token = (): string | undefined => read("token");
  const [url, protocol, baseURL, model] = ["url", "protocol", "base-url", "model"].map(read);
  if (url || protocol) {
    const { connect } = await import("../../conversation/remote/connect.js");
    const options = {
      url,
      protocol: protocol ?? "millrace",
      resourceId: read("resource-id"),
      threads: read("threads"),
      token,
    };
    return connect(options as ConnectOptions);
  }
  if (!baseURL && !model) return undefined;
  const options = { baseURL, model, dialect: read("dialect"), system: read("system"), token };
  return createAgent(options as AgentOptions);
}
