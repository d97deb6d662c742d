import {
  computed,
  type ComputedRef,
  getCurrentScope,
  onScopeDispose,
  type Ref,
  shallowRef,
} from "vue";
import type { Observable } from "../controllers/observable.js";

export type Refs<State> = { [Field in keyof State]-?: ComputedRef<State[Field]> };

/** A ref for each field that the state has now, which triggers only when that field changes. */
export function refsOf<State extends object>(state: Readonly<Ref<State>>): Refs<State> {
  const names = Object.keys(state.value) as (keyof State)[];
  const refs = names.map((name) => [name, computed(() => state.value[name])]);
  return Object.fromEntries(refs) as Refs<State>;
}

/** Follows the state until the scope ends. */
export function useObservable<State extends object>(source: Observable<State>): Ref<State> {
  const state = shallowRef(source.getState()) as Ref<State>;
  const unsubscribe = source.subscribe(() => (state.value = source.getState()));
  if (getCurrentScope()) onScopeDispose(unsubscribe);
  return state;
}
