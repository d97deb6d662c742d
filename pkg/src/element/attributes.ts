import { createAgent } from "../agent/create.js";
import type { AgentOptions } from "../agent/options.js";
import { createChat } from "../chat/create.js";
import type { Chat } from "../chat/types.js";

/** The attributes that describe a chat. A change to any of them begins another. */
export const CHAT_ATTRIBUTES = ["base-url", "model", "dialect", "system", "storage"];

/** The chat that an element's attributes describe, if they describe one. */
export async function chatFrom(element: Element): Promise<Chat | undefined> {
  const read = (name: string): string | undefined => element.getAttribute(name) ?? undefined;
  if (!element.hasAttribute("base-url") && !element.hasAttribute("model")) return undefined;
  const options = {
    baseURL: read("base-url"),
    model: read("model"),
    dialect: read("dialect"),
    system: read("system"),
    token: () => read("token"),
  };
  const agent = createAgent(options as AgentOptions);
  const id = read("storage");
  if (id === undefined) return createChat({ agent });
  const { indexedDBStorage } = await import("../storage/indexed-db.js");
  return createChat({ agent, id: id || undefined, storage: indexedDBStorage() });
}
