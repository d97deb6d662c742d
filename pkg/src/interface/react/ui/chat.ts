import {
  type ComponentType,
  createElement,
  type DetailedHTMLProps,
  forwardRef,
  type HTMLAttributes,
  memo,
  type ReactElement,
  type ReactNode,
  type Ref,
  useEffect,
  useImperativeHandle,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import {
  type ActionsProps,
  type ApprovalProps,
  attributesIn,
  type ChatSettings,
  type CodeProps,
  type DataName,
  type DataProps,
  ElementBinding,
  type ToolName,
  type ToolProps,
} from "../../bindings/chat-element.js";
import { type Outlet, rendererFor } from "../../bindings/outlets.js";
import type { MillraceChat } from "../../element/chat.js";
import type { AnyMessage, Message } from "../../../shim/message.js";

export type ChatProps<M extends AnyMessage = Message> = ChatSettings<M> &
  HTMLAttributes<MillraceChat> & {
    ref?: Ref<MillraceChat>;
    /** By the tool's name: draws a call in place of its card. */
    toolRenderers?: NoInfer<{ [Name in ToolName<M>]?: ComponentType<ToolProps<M, Name>> }>;
    /** By the part's type, less `data-`. */
    dataRenderers?: NoInfer<{ [Name in DataName<M>]?: ComponentType<DataProps<M, Name>> }>;
    /** By the tool's name: draws an approval in place of its prompt. */
    approvalRenderers?: NoInfer<{ [Name in ToolName<M>]?: ComponentType<ApprovalProps<M, Name>> }>;
    /** By a fence's language. */
    codeRenderers?: NoInfer<Record<string, ComponentType<CodeProps<M>>>>;
    /** Draws the app's own actions under a finished message. */
    messageActions?: NoInfer<ComponentType<ActionsProps<M>>>;
  };

type Attribute = "url" | "protocol" | "resource-id" | "base-url" | "model" | "dialect" | "system";

/** Those of the bare element, whose renderers give DOM nodes. React 18 sets only its attributes. */
type ElementProps = DetailedHTMLProps<HTMLAttributes<MillraceChat>, MillraceChat> &
  Partial<Omit<MillraceChat, keyof HTMLElement>> & {
    [Name in Attribute | "token" | "storage"]?: string;
  };

declare module "react" {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- it is how React's types are extended
  namespace JSX {
    interface IntrinsicElements {
      "millrace-chat": ElementProps;
    }
  }
}

/**
 * `<millrace-chat>` as a component, whose renderers are React components.
 *
 * @example
 * const Weather = ({ part }: ToolProps) => <pre>{JSON.stringify(part.output)}</pre>;
 * const Support = () => <Chat chat={chat} toolRenderers={{ weather: Weather }} />;
 */
export const Chat = /* @__PURE__ */ forwardRef<MillraceChat, ChatProps>(function Chat(props, ref) {
  const [binding] = useState(() => new ElementBinding());
  const { subscribe, getState } = binding.outlets;
  const { list } = useSyncExternalStore(subscribe, getState, getState);
  const element = useRef<MillraceChat>(null);
  useImperativeHandle(ref, () => element.current as MillraceChat, []);
  useEffect(() => binding.update(element.current as MillraceChat, props));

  const { className, children, ...attributes } = attributesIn(props);
  const outlets = list.map((outlet) => {
    const Renderer = rendererFor<ComponentType>(props, outlet.getState());
    return Renderer && createElement(OutletView, { key: outlet.slot, outlet, Renderer });
  });
  // React 18 does not turn `className` into `class` on a custom element.
  const tag: string = "millrace-chat";
  return createElement(tag, { ...attributes, class: className, ref: element }, children, outlets);
}) as unknown as <M extends AnyMessage = Message>(props: ChatProps<M>) => ReactElement;

const OutletView = /* @__PURE__ */ memo(function OutletView({
  outlet,
  Renderer,
}: {
  outlet: Outlet;
  Renderer: ComponentType;
}): ReactNode {
  const { props } = useSyncExternalStore(outlet.subscribe, outlet.getState);
  return createElement("div", { slot: outlet.slot }, createElement(Renderer, props));
});
