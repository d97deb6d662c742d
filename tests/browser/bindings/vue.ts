import { useChat, useMessage, useTodos } from "millrace/vue";
import { createApp, createSSRApp, h, reactive, shallowRef } from "vue";
import { renderToString } from "vue/server-renderer";
import { describe, draw, textOf } from "./common.js";

const Message = {
  props: ["chat", "id"],
  setup(props) {
    const message = useMessage(
      () => props.chat,
      () => props.id,
    );
    return () => h("li", draw(props.id, textOf(message.value)));
  },
};

const Todos = {
  props: ["chat"],
  setup(props) {
    const todos = useTodos(() => props.chat);
    return () => h("p", draw("todos", todos.value.length));
  },
};

const app = (source) => ({
  setup() {
    const view = reactive(useChat(source));
    return () =>
      h("div", [
        h("button", { onClick: () => view.sendMessage("Hi") }, "Send"),
        h("output", describe(view)),
        h(Todos, { chat: view.chat }),
        h(
          "ul",
          view.messages.map(({ id }) => h(Message, { chat: view.chat, id })),
        ),
      ]);
  },
});

export const toHtml = (source) => renderToString(createSSRApp(app(source)));

export function start(target, first) {
  const source = shallowRef(first);
  const root = (target.hasChildNodes() ? createSSRApp : createApp)(app(source));
  root.mount(target);
  return { update: (next) => (source.value = next), unmount: () => root.unmount() };
}
