import { Markdown } from "millrace/vue/ui";
import { createApp, createSSRApp, h, shallowRef } from "vue";
import { renderToString } from "vue/server-renderer";

const own = (props, render) => Object.assign(render, { props, inheritAttrs: false });
const components = {
  a: own(["href"], ({ href }, { slots }) => h("u", { "data-href": href }, slots.default())),
  img: own(["src", "alt"], ({ src, alt }) => h("i", { "data-src": src }, alt)),
  table: own([], (_, { slots }) => h("table", { class: "own" }, slots.default())),
  code: own(["code", "language", "streaming"], ({ code, language, streaming }, { slots }) =>
    language === "mermaid" ? h("figure", { "data-open": streaming }, code) : slots.default(),
  ),
};

const draw = ({ isCustom, ...props }) =>
  h(Markdown, { ...props, components: isCustom ? { ...components } : undefined });

export const toHtml = (props) => renderToString(createSSRApp(() => draw(props)));

export function start(parent) {
  const current = shallowRef();
  return (props) => {
    const isFirst = !current.value;
    current.value = props;
    if (isFirst)
      (parent.firstChild ? createSSRApp : createApp)(() => draw(current.value)).mount(parent);
  };
}
