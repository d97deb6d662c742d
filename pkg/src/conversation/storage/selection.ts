// A thread keeps its mode, its goal and the id of its model, and never a model's settings or credentials.

import { settingsOf } from "../../shim/run/options.js";
import type { Port, Selection } from "../../shim/run/port.js";
import type { ThreadRecord } from "./types.js";

type StoredSelection = Pick<ThreadRecord, "mode" | "model" | "modelOrigin" | "goal" | "goalId">;

export function storedSelection(
  { mode, model: choice, goal }: Selection,
  port: Port,
): StoredSelection {
  const { model, baseURL, dialect } = choice ? settingsOf(choice) : {};
  // The id alone would reach the agent's own host, in the dialect that the id suggests.
  const isRestorable =
    typeof model === "string" && (baseURL ?? port.baseURL) === port.baseURL && !dialect;
  const chosen = { mode, goal: goal?.objective, goalId: goal?.id };
  return isRestorable
    ? { ...chosen, model, modelOrigin: originOf(port.baseURL) }
    : { ...chosen, model: undefined, modelOrigin: undefined };
}

export function restoreSelection(
  stored: StoredSelection,
  current: Selection,
  port: Port,
): Selection {
  if (keyOf(storedSelection(current, port)) === keyOf(stored)) return current;
  const { mode, model, modelOrigin, goal, goalId } = stored;
  const isKnown = !port.initial || port.initial.modes?.some(({ id }) => id === mode);
  const restored = modelOrigin === originOf(port.baseURL) ? model : undefined;
  // Settings are the app's, which may have chosen another host for good reason.
  return {
    mode: isKnown ? mode : undefined,
    goal: goal && goalId ? { id: goalId, objective: goal } : undefined,
    model: typeof current.model === "object" ? current.model : restored,
  };
}

export function keyOf({ mode, model, modelOrigin, goalId }: StoredSelection): string {
  return JSON.stringify([mode, model, modelOrigin, goalId]);
}

/** Never the whole URL, whose other parts can hold a key. */
function originOf(url = ""): string {
  try {
    return new URL(url, globalThis.location?.href).origin;
  } catch {
    return "";
  }
}
