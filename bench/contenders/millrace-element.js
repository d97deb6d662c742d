// A chat that `<millrace-chat>` follows. No contender here draws the reply, so the element is kept
// from drawing it too; bench/markdown measures that.
import "millrace/element";
import { agentFor, chatOver } from "../lib/millrace.js";

export async function create(options) {
  const { chat, send, result } = chatOver(agentFor(options), options);
  const element = Object.assign(document.createElement("millrace-chat"), { chat });
  document.body.replaceChildren(element);
  do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  while (!element.shadowRoot.querySelector("[role=log]"));

  let isFollowing = false;
  element.shouldUpdate = () => {
    isFollowing = true;
    return false;
  };
  return {
    send,
    result() {
      if (!isFollowing) throw new Error("The element did not follow the chat.");
      return result();
    },
  };
}
