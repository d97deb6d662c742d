// What a page and our own handler tell each other of models, modes and the like.

import type { StateChannel } from "../run/display.js";
import type { Choices, Offer } from "../run/offer.js";
import type { ActiveRun } from "../run/active-run.js";
import { offers } from "./offers.js";
import type { ConnectOptions } from "./options.js";
import { selectionOf } from "./turns.js";

export function choicesOf(activeRun: ActiveRun): Choices {
  const { surface, canReset = false, streamModelCalls, includeRaw } = activeRun.request;
  return {
    surface: surface === "handler" ? "stream" : surface,
    canReset,
    streamModelCalls,
    ...((includeRaw || activeRun.listening === "raw") && { includeRaw: true }),
    ...(activeRun.requestListener && { includeRequests: true }),
    ...selectionOf(activeRun),
  };
}

export function takeOffer(given: unknown, options: ConnectOptions, display: StateChannel): void {
  if (typeof given !== "object" || !given) return;
  const offer = given as Offer;
  const shown = display.read();
  const listOf = <Item>(list: Item[] | undefined): Item[] | undefined =>
    Array.isArray(list) ? list : undefined;
  const fields = {
    model: shown.model ?? offer.model,
    mode: shown.mode ?? offer.mode,
    models: listOf(offer.models),
    modes: listOf(offer.modes) ?? [],
    abilities: { ...shown.abilities, always: offer.always === true },
  };
  offers.set(options, offer);
  // It comes with every reply, and what it leaves as it was must keep its identity.
  const changed = Object.entries(fields).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(shown[name as keyof typeof fields]),
  );
  display.update(Object.fromEntries(changed));
}
