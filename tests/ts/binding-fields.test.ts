import { createAgent, createChat } from "millrace";
import * as svelte from "millrace/svelte";
import * as vue from "millrace/vue";
import { expect, test } from "vitest";

test("Vue's and Svelte's useChat give the fields that a state may lack at first", () => {
  const real = createChat({ agent: createAgent({ model: "test", baseURL: "/v1" }) });
  const state = { ...real.getState(), hasMoreThreads: true, models: ["small"] };
  const chat = { ...real, getState: () => state, subscribe: () => () => {} };

  const refs = vue.useChat(chat);
  const getters = svelte.useChat(chat);

  for (const [name, value] of Object.entries(state)) {
    expect(refs[name].value).toEqual(value);
    expect(getters[name]).toEqual(value);
  }
});
