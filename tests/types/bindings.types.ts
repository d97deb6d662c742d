// Compiled, and never run.

import {
  createAgent,
  createChat,
  type InferTools,
  type Message,
  type MillraceError,
  type Todo,
  tool,
} from "millrace";
import type { MillraceChat } from "millrace/element";
import * as react from "millrace/react";
import * as svelte from "millrace/svelte";
import * as vue from "millrace/vue";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const tools = {
  weather: tool({
    inputSchema: z.object({ city: z.string() }),
    execute: async ({ city }) => ({ celsius: city.length }),
  }),
  count: tool({
    inputSchema: z.object({ to: z.number() }),
    async *execute({ to }) {
      yield to;
    },
  }),
};
type Mine = Message<{ sentAt: number }, { stock: { left: number } }, InferTools<typeof tools>>;

const agent = createAgent({ model: "m", baseURL: "/v1", tools });
const chat = createChat<Mine>({
  agent,
  onData: (part) => expectTypeOf(part.data).toEqualTypeOf<{ left: number }>(),
  onFinish: ({ message }) => expectTypeOf(message).toEqualTypeOf<Mine>(),
});

export function readsParts({ parts, metadata }: Mine): void {
  expectTypeOf(metadata?.sentAt).toEqualTypeOf<number | undefined>();
  expectTypeOf(metadata?.millrace?.usage?.inputTokens).toEqualTypeOf<number | undefined>();
  for (const part of parts) {
    if (part.type === "data-stock") expectTypeOf(part.data).toEqualTypeOf<{ left: number }>();
    if (part.type === "tool-count" && part.state === "output-available") {
      expectTypeOf(part.output).toEqualTypeOf<number>();
    }
    // @ts-expect-error -- there is no such tool
    if (part.type === "tool-whether") continue;
    // @ts-expect-error -- there is no such data
    if (part.type === "data-price") continue;
    if (part.type !== "tool-weather") continue;
    if (part.state === "input-streaming") {
      expectTypeOf(part.input).toEqualTypeOf<{ city?: string } | undefined>();
      expectTypeOf(part.output).toEqualTypeOf<undefined>();
    } else if (part.state === "output-available") {
      expectTypeOf(part.input).toEqualTypeOf<{ city: string }>();
      expectTypeOf(part.output).toEqualTypeOf<{ celsius: number }>();
    }
  }
}

const inReact = react.useChat(chat);
expectTypeOf(inReact.messages).toEqualTypeOf<Mine[]>();
expectTypeOf(inReact.error).toEqualTypeOf<MillraceError | undefined>();
expectTypeOf(react.useChat<Mine>({ agent }).messages).toEqualTypeOf<Mine[]>();
expectTypeOf(react.useMessage(chat, "id")).toEqualTypeOf<Mine | undefined>();
expectTypeOf(react.useTodos(chat)).toEqualTypeOf<Todo[]>();
expectTypeOf(react.useChatSelector(chat, (state) => state.queue)).toEqualTypeOf<Mine[]>();

const inVue = vue.useChat(() => chat);
expectTypeOf(inVue.messages.value).toEqualTypeOf<Mine[]>();
expectTypeOf(inVue.error.value).toEqualTypeOf<MillraceError | undefined>();
expectTypeOf(vue.useChat<Mine>({ agent }).messages.value).toEqualTypeOf<Mine[]>();
expectTypeOf(vue.useMessage(inVue.chat, "id").value).toEqualTypeOf<Mine | undefined>();
expectTypeOf(vue.useTodos(chat).value).toEqualTypeOf<Todo[]>();
expectTypeOf(vue.useChatSelector(chat, (state) => state.queue).value).toEqualTypeOf<Mine[]>();

const inSvelte = svelte.useChat(() => chat);
expectTypeOf(inSvelte.messages).toEqualTypeOf<Mine[]>();
expectTypeOf(inSvelte.error).toEqualTypeOf<MillraceError | undefined>();
expectTypeOf(svelte.useChat<Mine>({ agent }).messages).toEqualTypeOf<Mine[]>();
expectTypeOf(svelte.useMessage(chat, "id").current).toEqualTypeOf<Mine | undefined>();
expectTypeOf(svelte.useTodos(chat).current).toEqualTypeOf<Todo[]>();
expectTypeOf(svelte.useChatSelector(chat, (state) => state.queue).current).toEqualTypeOf<Mine[]>();

for (const { sendMessage } of [inReact, inVue, inSvelte]) {
  void sendMessage({ text: "Hi", metadata: { sentAt: 1 } });
  // @ts-expect-error -- `sentAt` is a number
  void sendMessage({ text: "Hi", metadata: { sentAt: "now" } });
  // @ts-expect-error -- `left` is a number
  void sendMessage({ parts: [{ type: "data-stock", data: { left: "few" } }] });
}

const element = document.createElement("millrace-chat");
expectTypeOf(element).toEqualTypeOf<MillraceChat>();
element.chat = chat;
// @ts-expect-error -- there is no such label
element.labels = { sned: "Send" };
