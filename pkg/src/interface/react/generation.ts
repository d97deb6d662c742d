import {
  type Dispatch,
  type SetStateAction,
  useEffect,
  useMemo,
  useState,
  useSyncExternalStore,
} from "react";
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
import { useLatest } from "./latest.js";

export type UseObject<Value, Input = unknown> = ObjectState<Value> & ObjectActions<Input>;

export interface UseCompletion<Body extends object = object>
  extends CompletionState, CompletionActions<Body> {
  input: string;
  setInput: Dispatch<SetStateAction<string>>;
  handleInputChange(event: { target: { value: string } }): void;
}

/**
 * Streams one JSON value from a route or an agent.
 *
 * @example
 * const { object, submit } = useObject({ api: "/api/recipe", schema: z.object({ name: z.string() }) });
 */
export function useObject<Given extends AnySchema, Value = Described<Given>, Input = unknown>(
  options: UseObjectOptions<Given, Value>,
): UseObject<Value, Input> {
  const latest = useLatest(options as UseObjectOptions);
  const [generation, state] = useGeneration("object", options.id);
  const actions = useMemo(() => objectActions(() => generation, latest), [generation, latest]);
  return { ...objectState<Value>(state, options.initialValue), ...actions };
}

/**
 * Streams the text for one prompt from a route or an agent.
 *
 * @example
 * const { completion, complete } = useCompletion({ api: "/api/completion" });
 */
export function useCompletion<Body extends object = object>(
  options: UseCompletionOptions<Fixed<Body>> = {},
): UseCompletion<Body> {
  const [input, setInput] = useState(options.initialInput ?? "");
  const latest = useLatest(options);
  const latestInput = useLatest(input);
  const [generation, state] = useGeneration<string>("completion", options.id);
  const actions = useMemo(() => {
    const takeInput = (): string => (setInput(""), latestInput());
    return {
      ...completionActions(() => generation, latest, takeInput),
      handleInputChange: ({ target }: { target: { value: string } }) => setInput(target.value),
    };
  }, [generation, latest, latestInput]);
  return { ...completionState(state, options.initialCompletion), ...actions, input, setInput };
}

function useGeneration<Value>(
  kind: string,
  id: string | undefined,
): [Generation<Value>, GenerationState<Value>] {
  const generation = useMemo(() => generationFor<Value>(kind, id), [kind, id]);
  useEffect(warm, []);
  const { subscribe, getState, initial } = generation;
  return [generation, useSyncExternalStore(subscribe, getState, () => initial)];
}
