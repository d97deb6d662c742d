// Compiled, and never run.

import { createAgent, createChat, type Message } from "millrace";
import * as react from "millrace/react";
import * as reactUi from "millrace/react/ui";
import * as svelte from "millrace/svelte";
import * as svelteUi from "millrace/svelte/ui";
import * as vue from "millrace/vue";
import * as vueUi from "millrace/vue/ui";
import type { Component, ComponentInternals } from "svelte";
import { expectTypeOf } from "vitest";
import { defineComponent, h, ref } from "vue";
import { z } from "zod";

type Tools = { weather: { input: { city: string }; output: { celsius: number } } };
type Mine = Message<unknown, { stock: { left: number } }, Tools>;
const agent = createAgent({ model: "m", baseURL: "/v1" });
const chat = createChat<Mine>({ agent });

const schema = z.object({ stops: z.array(z.object({ city: z.string() })) });
type Partial = { stops?: ({ city?: string } | undefined)[] } | undefined;
const { object } = react.useObject({
  api: "/trip",
  schema,
  initialValue: { stops: [{}] },
  onFinish: ({ object }) =>
    expectTypeOf(object).toEqualTypeOf<z.infer<typeof schema> | undefined>(),
});
expectTypeOf(object).toEqualTypeOf<Partial>();
expectTypeOf(vue.useObject({ agent, schema }).object.value).toEqualTypeOf<Partial>();
expectTypeOf(svelte.useObject(() => ({ agent, schema })).object).toEqualTypeOf<Partial>();
expectTypeOf(react.useObject({ agent, schema: { type: "object" } }).object).toBeUnknown();
// @ts-expect-error -- `stops` is a list
react.useObject({ agent, schema, initialValue: { stops: 1 } });
// @ts-expect-error -- `tone` is a string
void react.useCompletion<{ tone: string }>().complete("Hi", { body: { tone: 1 } });
vue.useCompletion({ body: ref({ tone: "dry" }) }).input.value = "Hi";
svelte.useCompletion().input = "Hi";

function Weather({ part }: reactUi.ToolProps<Mine, "weather">) {
  return (
    <p>{part.state === "output-available" ? part.output.celsius.toFixed() : part.input?.city}</p>
  );
}

export function InReact() {
  const composer = reactUi.useComposer(chat);
  return (
    <form {...composer.formProps} {...composer.dropProps} ref={reactUi.useFollow().ref}>
      <textarea {...composer.fieldProps} />
      <input onChange={react.useCompletion().handleInputChange} />
      <reactUi.Chat
        chat={chat}
        className="mine"
        toolRenderers={{ weather: Weather }}
        dataRenderers={{ stock: ({ part }) => part.data.left.toFixed() }}
        approvalRenderers={{ weather: ({ call }) => call.input.city.trim() }}
      />
      <reactUi.Chat
        chat={createChat({ agent })}
        toolRenderers={{ any: ({ part }) => part.state }}
      />
      {/* @ts-expect-error -- there is no such tool */}
      <reactUi.Chat chat={chat} toolRenderers={{ whether: Weather }} />
      {/* @ts-expect-error -- it draws a call, not data */}
      <reactUi.Chat chat={chat} dataRenderers={{ stock: Weather }} />
      <millrace-chat url="/api/chat" chat={chat} labels={{ send: "Go" }} />
    </form>
  );
}

const VueWeather = defineComponent(
  (props: vueUi.ToolProps<Mine, "weather">) => () => props.part.state,
);
const VueStock = defineComponent(
  (props: vueUi.DataProps<Mine, "stock">) => () => props.part.data.left,
);
h(vueUi.Chat<Mine>, { chat, toolRenderers: { weather: VueWeather } });
new vueUi.Chat({ chat, dataRenderers: { stock: ({ part }) => part.data.left.toFixed() } });
// @ts-expect-error -- there is no such tool
new vueUi.Chat({ chat, toolRenderers: { whether: VueWeather } });
// @ts-expect-error -- it draws data, not a call
new vueUi.Chat({ chat, toolRenderers: { weather: VueStock } });

declare const internals: ComponentInternals;
declare const SvelteWeather: Component<Pick<svelteUi.ToolProps<Mine, "weather">, "part">>;
svelteUi.Chat(internals, { chat, toolRenderers: { weather: SvelteWeather } });
// @ts-expect-error -- it draws a call, not data
svelteUi.Chat(internals, { chat, dataRenderers: { stock: SvelteWeather } });
