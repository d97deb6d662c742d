import {
  computed,
  type MaybeRef,
  type MaybeRefOrGetter,
  type Ref,
  shallowRef,
  toValue,
  unref,
  watch,
  type WritableComputedRef,
} from "vue";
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
import { type Refs, refsOf } from "./refs.js";

export type UseObject<Value, Input = unknown> = Refs<ObjectState<Value>> & ObjectActions<Input>;

export interface UseCompletion<Body extends object = object>
  extends Refs<Omit<CompletionState, "completion">>, CompletionActions<Body> {
  completion: WritableComputedRef<string>;
  /** For `v-model`. */
  input: Ref<string>;
}

/**
 * Streams one JSON value from a route or an agent.
 *
 * @example
 * const { object, submit } = useObject({ api: "/api/recipe", schema: z.object({ name: z.string() }) });
 */
export function useObject<Given extends AnySchema, Value = Described<Given>, Input = unknown>(
  options: MaybeRefOrGetter<UseObjectOptions<Given, Value>>,
): UseObject<Value, Input> {
  const latest = (): UseObjectOptions => toValue(options) as UseObjectOptions;
  const [generation, state] = useGeneration("object", latest);
  const view = computed(() => objectState<Value>(state.value, latest().initialValue));
  return { ...refsOf(view), ...objectActions(() => generation.value, latest) };
}

/**
 * Streams the text for one prompt from a route or an agent.
 *
 * @example
 * const { completion, input, handleSubmit } = useCompletion({ api: "/api/completion" });
 */
export function useCompletion<Body extends object = object>(
  options: MaybeRefOrGetter<
    Omit<UseCompletionOptions, "body"> & { body?: MaybeRef<Fixed<Body>> }
  > = {},
): UseCompletion<Body> {
  function latest(): UseCompletionOptions {
    const given = toValue(options);
    return { ...given, body: unref(given.body) };
  }
  const input = shallowRef(latest().initialInput ?? "");
  const [generation, state] = useGeneration<string>("completion", latest);
  const view = computed(() => completionState(state.value, latest().initialCompletion));
  function takeInput(): string {
    const text = input.value;
    input.value = "";
    return text;
  }
  const actions = completionActions(() => generation.value, latest, takeInput);
  const completion = computed({ get: () => view.value.completion, set: actions.setCompletion });
  return { ...refsOf(view), ...actions, completion, input };
}

function useGeneration<Value>(
  kind: string,
  latest: () => { id?: string },
): [Ref<Generation<Value>>, Ref<GenerationState<Value>>] {
  const generation = shallowRef(generationFor<Value>(kind, latest().id));
  const state = shallowRef(generation.value.getState());
  watch(
    () => latest().id,
    (id) => (generation.value = generationFor(kind, id)),
    { flush: "sync" },
  );
  watch(generation, (now, _, onCleanup) => onCleanup(now.subscribe((it) => (state.value = it))), {
    immediate: true,
    flush: "sync",
  });
  warm();
  return [generation, state];
}
