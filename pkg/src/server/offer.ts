import type { Offer } from "../shim/run/offer.js";
import type { Port } from "../shim/run/port.js";
import type { Caller } from "./caller.js";
import type { Settings } from "./options.js";

/** `port` is the agent's, if one has been made. A stored run has many readers, and no `caller`. */
export function offerOf(settings: Settings, port: Port | undefined, caller?: Caller): Offer {
  const { allow, models, maxBodyBytes, maxMessages } = settings;
  const { model, mode, modes } = port?.initial ?? {};
  return {
    user: caller?.userKey,
    ...(caller?.readOnly && { readOnly: true }),
    role: caller?.author?.role,
    ...(allow.includes("model") && { model, models: models && [...models] }),
    ...(allow.includes("mode") && { mode, modes }),
    always: allow.includes("always"),
    titles: !!settings.titles,
    maxBodyBytes,
    maxMessages,
  };
}
