// What each handler has said that it allows.

import type { Offer } from "../run/offer.js";
import type { ConnectOptions } from "./options.js";

/** The latest, by agent. */
export const offers: WeakMap<ConnectOptions, Offer> = /* @__PURE__ */ new WeakMap();
