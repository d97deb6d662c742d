// What `useObject` and `useCompletion` do, in any framework.

import { callSafely } from "../../shim/error.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import type { Generation, GenerationState } from "./store.js";
import type {
  CompletionActions,
  CompletionState,
  ObjectActions,
  ObjectState,
  UseCompletionOptions,
  UseObjectOptions,
} from "./types.js";

const loadDriver = /* @__PURE__ */ importLazily(() => import("./generate.js"), "generateText");

/** Loads what a request needs ahead of time. A request reports a failure to load. */
export function warm(): void {
  if (typeof document !== "undefined") loadDriver().catch(() => {});
}

export function objectState<Value>(
  { isInitial, value, error, isLoading }: GenerationState<unknown>,
  initialValue: unknown,
): ObjectState<Value> {
  return { object: isInitial ? initialValue : value, error, isLoading } as ObjectState<Value>;
}

export function objectActions<Input>(
  current: () => Generation<unknown>,
  latest: () => UseObjectOptions,
): ObjectActions<Input> {
  return {
    async submit(input) {
      const generation = current();
      const options = latest();
      generation.stop();
      const ending = await generation.run(undefined, async (progress) =>
        (await loadDriver()).generateObject(options, input, progress),
      );
      if (!ending) return;
      const { onError, onFinish } = latestFor(options, latest);
      if ("failure" in ending) callSafely(onError, ending.failure);
      else callSafely(onFinish, { object: ending.result, error: ending.error });
    },
    stop: () => current().stop(),
    clear() {
      current().stop();
      current().set({ value: undefined, error: undefined });
    },
  };
}

export function completionState(
  { value, error, isLoading }: GenerationState<string>,
  initialCompletion = "",
): CompletionState {
  return { completion: value ?? initialCompletion, error, isLoading };
}

/** @param takeInput gives the text of the field, and clears it */
export function completionActions(
  current: () => Generation<string>,
  latest: () => UseCompletionOptions,
  takeInput: () => string,
): CompletionActions {
  // An earlier request goes on unseen, since its caller may be waiting for the text.
  const complete: CompletionActions["complete"] = async (prompt, request = {}) => {
    const options = latest();
    const ending = await current().run("", async (progress) => ({
      result: await (await loadDriver()).generateText(options, prompt, request, progress),
    }));
    if (!ending) return null;
    const { onError, onFinish } = latestFor(options, latest);
    if ("failure" in ending) return void callSafely(onError, ending.failure);
    callSafely(onFinish, prompt, ending.result);
    return ending.result;
  };
  return {
    complete,
    stop: () => current().stop(),
    setCompletion: (value) => current().set({ value }),
    handleSubmit(event) {
      event?.preventDefault?.();
      const prompt = takeInput();
      if (prompt) void complete(prompt);
    },
  };
}

/** A reply must not reach the callbacks of another `id`. */
function latestFor<Options extends { id?: string }>(sent: Options, latest: () => Options): Options {
  try {
    const now = latest();
    return now.id === sent.id ? now : sent;
  } catch {
    // The options may be made from the props of a component that is gone.
    return sent;
  }
}
