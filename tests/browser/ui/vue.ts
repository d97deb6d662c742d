import { useChat, useCompletion, useObject } from "millrace/vue";
import { Chat, useComposer, useFollow } from "millrace/vue/ui";
import { createSSRApp, h, inject, provide, ref } from "vue";
import { renderToString } from "vue/server-renderer";
import { approve, chat, describe, objectOptions, textOf } from "./common.js";

const Weather = {
  props: ["part"],
  setup(props) {
    const unit = inject("unit");
    return () =>
      h("label", { class: "weather" }, [`${describe(props.part)} ${unit.value}`, h("input")]);
  },
};
const Stock = ({ part }) => h("b", { class: "stock" }, part.data.left);
const Pay = ({ call, chat }) =>
  h("button", { onClick: () => approve(chat, call) }, `Pay ${call.input.sum}`);
const Share = ({ message }) => h("i", { class: "share" }, message.role);
const Plot = ({ block }) => h("i", { class: "plot" }, block.code);

const Whole = {
  setup() {
    const unit = ref("C");
    provide("unit", unit);
    return () => [
      h("button", { onClick: () => (unit.value = "F") }, "Unit"),
      h(
        Chat,
        {
          chat,
          class: "mine",
          labels: { send: `Go ${unit.value}` },
          toolRenderers: { weather: Weather },
          dataRenderers: { stock: Stock },
          approvalRenderers: { pay: Pay },
          codeRenderers: { plot: Plot },
          messageActions: Share,
        },
        () => h("p", { slot: "empty" }, "Nothing yet"),
      ),
    ];
  },
};

const Own = {
  setup() {
    const { messages } = useChat(chat);
    const { ref, isFollowing, follow } = useFollow();
    const composer = useComposer(chat, { onSend: follow });
    const flags = [isFollowing, composer.canSend, composer.isDropping, composer.error];
    return () =>
      h("form", { ...composer.formProps, ...composer.dropProps }, [
        h(
          "ol",
          { ref },
          messages.value.map((it) => h("li", { key: it.id }, textOf(it))),
        ),
        h("output", { id: "flags" }, flags.map(({ value }) => !!value).join()),
        h("output", { id: "files" }, composer.files.value.map(({ name }) => name).join()),
        h("textarea", { id: "field", ...composer.fieldProps }),
        h("button", { type: "button", onClick: () => composer.pickFiles() }, "Pick"),
        h("button", "Post"),
      ]);
  },
};

const Generations = {
  setup() {
    const { object, submit, isLoading } = useObject(objectOptions);
    const { completion, input, handleSubmit } = useCompletion();
    const onInput = ({ target }) => (input.value = target.value);
    return () =>
      h("form", { onSubmit: handleSubmit }, [
        h("output", { id: "object" }, [object.value?.city, isLoading.value].join()),
        h("output", { id: "completion" }, completion.value),
        h("input", { id: "prompt", value: input.value, onInput }),
        h("button", { type: "button", onClick: () => submit("Go") }, "Object"),
      ]);
  },
};

const app = () => createSSRApp(() => [h(Whole), h(Own), h(Generations)]);
export const start = (target) => app().mount(target);
export const toHtml = () => renderToString(app());
