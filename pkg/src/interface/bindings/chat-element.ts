// What the three `Chat` components have in common.

import type { Pending } from "../../../generated/types.js";
import type { Chat } from "../../conversation/chat/types.js";
import type { MillraceChat } from "../element/chat.js";
import type { CodeBlock } from "../markdown/nodes.js";
import type { AnyMessage, DataPart, Message, ToolPart } from "../../shim/message.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { Outlets, RENDERER_GROUPS, SETTINGS } from "./outlets.js";

export type ChatSettings<M extends AnyMessage> = Partial<
  Pick<MillraceChat, Exclude<(typeof SETTINGS)[number], "chat">>
> & { chat: Chat<M> };

type PartOf<M extends AnyMessage> = M["parts"][number];
type NamesIn<Part, Prefix extends string> = Part extends { type: `${Prefix}${infer Name}` }
  ? Name
  : never;
/** `Loose` stands in if the message type does not list its names. */
type Named<M extends AnyMessage, Type extends string, Loose> = [
  Extract<PartOf<M>, { type: Type }>,
] extends [never]
  ? Loose
  : Extract<PartOf<M>, { type: Type }>;

export type ToolName<M extends AnyMessage> = NamesIn<PartOf<M>, "tool-">;
export type DataName<M extends AnyMessage> = NamesIn<PartOf<M>, "data-">;

/** The props of a component in `toolRenderers`. */
export interface ToolProps<M extends AnyMessage = Message, Name extends string = ToolName<M>> {
  part: string extends Name ? ToolPart : Named<M, `tool-${Name}`, ToolPart>;
  chat: Chat<M>;
}

/** The props of a component in `dataRenderers`. */
export interface DataProps<M extends AnyMessage = Message, Name extends string = DataName<M>> {
  part: Named<M, `data-${Name}`, DataPart>;
  chat: Chat<M>;
}

type InputOf<Part> = Part extends { state: "input-available"; input: infer Input } ? Input : never;

/** The props of a component in `approvalRenderers`. It answers with `chat.addToolApprovalResponse`. */
export interface ApprovalProps<M extends AnyMessage = Message, Name extends string = ToolName<M>> {
  call: Omit<Pending, "input"> & { input: InputOf<ToolProps<M, Name>["part"]> };
  chat: Chat<M>;
}

/** The props of a component in `codeRenderers`. */
export interface CodeProps<M extends AnyMessage = Message> {
  block: CodeBlock;
  chat: Chat<M>;
}

/** The props of the component in `messageActions`. */
export interface ActionsProps<M extends AnyMessage = Message> {
  message: M;
  chat: Chat<M>;
}

/** The props that become properties of the element. */
export function propNames(): string[] {
  return [...SETTINGS, ...RENDERER_GROUPS, "messageActions"];
}

/** The other props. */
export function attributesIn<Props extends object>(props: Props): Partial<Props> {
  const names = propNames();
  const others = Object.entries(props).filter(([name]) => !names.includes(name));
  return Object.fromEntries(others) as Partial<Props>;
}

/** The element is loaded when it is first shown, so an app with only `Markdown` has none of it. */
const loadElement = /* @__PURE__ */ importLazily(
  () => import("../element/outlet.js"),
  "configurer",
);

/** Keeps one element's properties the same as a component's props. */
export class ElementBinding {
  readonly outlets: Outlets = new Outlets();
  #configure: ((element: Element, props: object) => void) | undefined;
  #latest: [Element, object] | undefined;

  update(element: Element, props: object): void {
    // Copying reads every entry, so a reactive list that is changed in place is noticed.
    const given = props as Record<string, unknown>;
    const copies = propNames().map((name) => [name, copyOf(given[name])]);
    this.#latest = [element, { ...Object.fromEntries(copies), chat: given.chat }];
    if (this.#configure) return this.#configure(...this.#latest);
    loadElement().then(({ configurer }) => {
      this.#configure ??= configurer(this.outlets);
      this.#configure(...(this.#latest as [Element, object]));
    }, globalThis.reportError ?? console.error);
  }
}

function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return [...value];
  return typeof value === "object" && value ? { ...value } : value;
}
