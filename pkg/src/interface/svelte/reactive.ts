import { createSubscriber } from "svelte/reactivity";

export type MaybeGetter<Value> = Value | (() => Value);

export const read = <Value>(source: MaybeGetter<Value>): Value =>
  typeof source === "function" ? (source as () => Value)() : source;

interface Source<State> {
  getState(): State;
  subscribe(listener: () => void): () => void;
}

/** Gives a function that reads the state, and makes the effect that calls it depend on that. */
export function tracked<State>({ getState, subscribe }: Source<State>): () => State {
  const track = createSubscriber((update) => {
    // A source may call at once, which is in the middle of a render.
    let seen = getState();
    return subscribe(() => seen !== getState() && ((seen = getState()), update()));
  });
  return () => (track(), getState());
}

/** Adds a getter for each field that the state has now, and the setters that are given. */
export function withFields<Target extends object, State extends object>(
  target: Target,
  state: () => State,
  setters: { [Field in keyof State]?: (value: State[Field]) => void } = {},
): Target & State {
  for (const name of Object.keys(state()) as (keyof State)[]) {
    const get = () => state()[name];
    const set = setters[name];
    Object.defineProperty(target, name, { enumerable: true, get, set });
  }
  return target as Target & State;
}
