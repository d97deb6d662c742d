import { untrack } from "svelte";
import { SvelteMap } from "svelte/reactivity";
import {
  completionActions,
  completionState,
  objectActions,
  objectState,
  warm,
} from "../generation/actions.js";
import { type Generation, generationFor, type GenerationState } from "../generation/store.js";
import type {
  AnySchema,
  CompletionActions,
  CompletionState,
  Described,
  Fixed,
  ObjectActions,
  ObjectState,
  UseCompletionOptions,
  UseObjectOptions,
} from "../generation/types.js";
import { type MaybeGetter, read, tracked, withFields } from "./reactive.js";

/** The AI SDK's Svelte classes have this name for `isLoading`. */
type Loading = { readonly loading: boolean };

/** The fields are reactive getters, so read them from the object rather than destructuring it. */
export type UseObject<Value, Input = unknown> = Readonly<ObjectState<Value>> &
  ObjectActions<Input> &
  Loading;

/** The fields are reactive getters. `input` and `completion` can also be set, or bound. */
export type UseCompletion<Body extends object = object> = CompletionState &
  CompletionActions<Body> &
  Loading & { input: string };

/**
 * Streams one JSON value from a route or an agent.
 *
 * @example
 * const recipe = useObject({ api: "/api/recipe", schema: z.object({ name: z.string() }) });
 */
export function useObject<Given extends AnySchema, Value = Described<Given>, Input = unknown>(
  options: MaybeGetter<UseObjectOptions<Given, Value>>,
): UseObject<Value, Input> {
  const now = (): UseObjectOptions => read(options) as UseObjectOptions;
  const { current, state } = follow("object", now);
  return withFields(
    objectActions(current, () => untrack(now)),
    () => withLoading(objectState<Value>(state(), now().initialValue)),
  );
}

/**
 * Streams the text for one prompt from a route or an agent.
 *
 * @example
 * const writer = useCompletion({ api: "/api/completion" });
 */
export function useCompletion<Body extends object = object>(
  options: MaybeGetter<UseCompletionOptions<Fixed<Body>>> = {},
): UseCompletion<Body> {
  const now = (): UseCompletionOptions => read(options);
  const { current, state } = follow<string>("completion", now);
  // Runes need the compiler, and this is the reactive value that does not.
  const field = new SvelteMap([["input", untrack(now).initialInput ?? ""]]);
  const input = (): string => field.get("input") as string;
  function takeInput(): string {
    const text = untrack(input);
    field.set("input", "");
    return text;
  }
  const actions = completionActions(current, () => untrack(now), takeInput);
  return withFields(
    withFields(actions, () => ({ input: input() }), { input: (text) => field.set("input", text) }),
    () => withLoading(completionState(state(), now().initialCompletion)),
    { completion: actions.setCompletion },
  );
}

function withLoading<State extends { isLoading: boolean }>(state: State): State & Loading {
  return { ...state, loading: state.isLoading };
}

/** The generation of the present `id`, and its state for an effect to depend on. */
function follow<Value>(
  kind: string,
  options: () => { id?: string },
): { current(): Generation<Value>; state(): GenerationState<Value> } {
  let held: { id?: string; generation: Generation<Value>; state(): GenerationState<Value> };
  function hold(): typeof held {
    const { id } = options();
    if (held && held.id === id) return held;
    const generation = generationFor<Value>(kind, id);
    return (held = { id, generation, state: tracked(generation) });
  }
  warm();
  return { current: () => untrack(hold).generation, state: () => hold().state() };
}
