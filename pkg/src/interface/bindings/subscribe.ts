import type { Chat } from "../../conversation/chat/types.js";
import type { AnyMessage } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";

/** A frame costs a page far more than its text, so a steady stream is drawn only this often. */
const THROTTLE_MS = 50;

/** Subscribes whatever draws the chat. */
export function subscribeView<M extends AnyMessage>(
  chat: Chat<M>,
  listener: (state: ChatState<M>) => void,
): () => void {
  return chat.subscribe(listener, { throttleMs: THROTTLE_MS });
}
