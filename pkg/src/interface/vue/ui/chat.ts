import {
  type Component,
  defineComponent,
  type FunctionalComponent,
  h,
  type PublicProps,
  shallowRef,
  toRaw,
  type VNode,
  watchPostEffect,
} from "vue";
import {
  type ActionsProps,
  type ApprovalProps,
  type ChatSettings,
  type CodeProps,
  type DataName,
  type DataProps,
  ElementBinding,
  propNames,
  type ToolName,
  type ToolProps,
} from "../../bindings/chat-element.js";
import { type Outlet, rendererFor } from "../../bindings/outlets.js";
import type { AnyMessage, Message } from "../../../shim/message.js";
import { useObservable } from "../refs.js";

/** A component that takes these props, or some of them. */
type Renderer<Props> =
  FunctionalComponent<Props> | (new (...values: never[]) => { $props: Partial<Props> & object });

export type ChatProps<M extends AnyMessage = Message> = ChatSettings<M> & {
  /** By the tool's name: draws a call in place of its card. */
  toolRenderers?: NoInfer<{ [Name in ToolName<M>]?: Renderer<ToolProps<M, Name>> }>;
  /** By the part's type, less `data-`. */
  dataRenderers?: NoInfer<{ [Name in DataName<M>]?: Renderer<DataProps<M, Name>> }>;
  /** By the tool's name: draws an approval in place of its prompt. */
  approvalRenderers?: NoInfer<{ [Name in ToolName<M>]?: Renderer<ApprovalProps<M, Name>> }>;
  /** By a fence's language. */
  codeRenderers?: NoInfer<Record<string, Renderer<CodeProps<M>>>>;
  /** Draws the app's own actions under a finished message. */
  messageActions?: NoInfer<Renderer<ActionsProps<M>>>;
};

/**
 * `<millrace-chat>` as a component, whose renderers are Vue components.
 *
 * @example
 * ```vue
 * <template>
 *   <Chat :chat="chat" :tool-renderers="{ weather: WeatherCard }" />
 * </template>
 * ```
 */
export const Chat = /* @__PURE__ */ defineChat() as new <M extends AnyMessage = Message>(
  props: ChatProps<M> & PublicProps,
) => { $props: ChatProps<M> & PublicProps };

function defineChat(): unknown {
  const OutletView = defineComponent(
    (props: { outlet: Outlet; renderer: Component }) => {
      const drawing = useObservable(props.outlet);
      return (): VNode => {
        const child = h(props.renderer, declaredBy(props.renderer, drawing.value.props));
        return h("div", { slot: props.outlet.slot }, [child]);
      };
    },
    { props: ["outlet", "renderer"] },
  );
  const declared = {
    ...Object.fromEntries(propNames().map((name) => [name, null])),
    hideData: Boolean,
  };
  return defineComponent(
    (props: ChatProps, { slots }) => {
      const binding = new ElementBinding();
      const outlets = useObservable(binding.outlets);
      const element = shallowRef<Element>();
      watchPostEffect(() => {
        if (element.value) binding.update(element.value, { ...props, chat: toRaw(props.chat) });
      });
      return (): VNode => {
        const drawn = outlets.value.list.map((outlet) => {
          const renderer = toRaw(rendererFor<Component>(props, outlet.getState()));
          return renderer && h(OutletView, { key: outlet.slot, outlet, renderer });
        });
        return h("millrace-chat", { ref: element }, [slots.default?.(), drawn]);
      };
    },
    { name: "Chat", props: declared } as object,
  );
}

/** Vue would write a prop that a component does not declare into its HTML, as an attribute. */
function declaredBy(renderer: Component, props: object): Record<string, unknown> {
  const declared = (renderer as { props?: object }).props;
  const names = Array.isArray(declared) ? declared : Object.keys(declared ?? {});
  const wanted = Object.entries(props).filter(([name]) => names.includes(name));
  // A functional or an async component declares none, and takes them all.
  return wanted.length > 0 ? Object.fromEntries(wanted) : { ...props };
}
