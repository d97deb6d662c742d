import type { Failure, Patch } from "../../../generated/types.js";
import { type MillraceError, toFailure } from "../error.js";
import type { Instance } from "../wasm/instance.js";
import type { StateChannel } from "./display.js";
import { applyPatches } from "./patches.js";
import type { ChatState } from "./state.js";

interface WasmObject {
  takePatches(): string | undefined;
  free(): void;
}

type Changed = { effect: "changed"; isUrgent: boolean };

export interface EffectHost<Effect> {
  /** Where patches go now. */
  display(): Pick<StateChannel, "read" | "expect" | "onWithdraw"> | undefined;
  carryOut(effect: Effect): void;
  /** The instance has trapped, and the object is gone. */
  crash(failure: Failure): void;
}

/** Owns one object in wasm: calls it, and has its effects carried out one at a time, in order. */
export class EffectPump<Core extends WasmObject, Effect extends { effect: string }> {
  #core: Core | undefined;
  /** Effects wait here while a listener that called back in is still running. */
  readonly #effects: Effect[] = [];

  constructor(
    private readonly instance: Instance<unknown>,
    core: Core,
    private readonly host: EffectHost<Effect>,
  ) {
    this.#core = core;
    instance.trapListeners.add(this.#onTrap);
  }

  /** `undefined` once the object has been freed, or the instance has trapped. */
  call<Value>(use: (core: Core) => Value): Value | undefined {
    try {
      return this.#core && use(this.#core);
    } catch (error) {
      this.instance.trap(error);
      return undefined;
    }
  }

  /** User code runs only from here on, when the call into wasm has returned. */
  perform(effects: Effect[]): void {
    const isBusy = this.#effects.length > 0;
    for (const effect of effects) this.#effects.push(effect);
    if (isBusy) return;
    for (const effect of this.#effects) {
      if (effect.effect !== "changed") this.host.carryOut(effect);
      else this.host.display()?.expect(this.#takePatches, (effect as Effect & Changed).isUrgent);
    }
    this.#effects.length = 0;
  }

  /** The display takes the last patches first. */
  free(): void {
    this.host.display()?.read();
    this.instance.trapListeners.delete(this.#onTrap);
    this.call((core) => core.free());
    this.#core = undefined;
  }

  readonly #takePatches = (before: ChatState): ChatState => {
    const patches = JSON.parse(this.call((core) => core.takePatches()) ?? "[]") as Patch[];
    let state = before;
    let done = 0;
    patches.forEach((patch, index) => {
      if (!removesPart(patch) || removesPart(patches[index - 1])) return;
      state = applyPatches(state, patches.slice(done, index));
      done = index;
      const reply = state.messages.at(-1);
      if (reply) this.host.display()?.onWithdraw?.(reply);
    });
    return applyPatches(state, patches.slice(done));
  };

  readonly #onTrap = (error: MillraceError): void => {
    this.#core = undefined;
    this.instance.trapListeners.delete(this.#onTrap);
    // The trap may have struck in the middle of reading the display.
    queueMicrotask(() => this.host.crash(toFailure(error, "wasm")));
  };
}

function removesPart(patch: Patch | undefined): boolean {
  return patch?.op === "remove" && patch.path.length === 2 && patch.path[0] === "parts";
}
