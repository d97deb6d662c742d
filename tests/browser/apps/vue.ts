import { createChat } from "millrace";
import { useChat, useChatSelector, useMessage } from "millrace/vue";
import { createApp, h } from "vue";
import { agent, describeError, linesOf, question } from "./agent.js";

const chat = createChat({ agent });

const Message = {
  props: ["id"],
  setup(props) {
    const message = useMessage(chat, props.id);
    return () => linesOf(message.value).map((line) => h("li", line));
  },
};

createApp({
  setup() {
    const { messages, error, sendMessage, stop } = useChat(chat);
    const status = useChatSelector(chat, (state) => state.status);
    return () => [
      h("button", { onClick: () => sendMessage(question) }, "Send"),
      h("button", { onClick: () => stop() }, "Stop"),
      h("output", status.value),
      h("p", describeError(error.value)),
      h(
        "ul",
        messages.value.map(({ id }) => h(Message, { key: id, id })),
      ),
    ];
  },
}).mount("main");
