import { fatal } from "../error.js";
import type { Turn } from "../run/turn.js";

/** The model and mode that the app has chosen, if it has. */
export function selectionOf({ request }: Turn): { model?: string; mode?: string } {
  const { model, mode } = request.selection?.() ?? request;
  if (typeof model === "object") {
    throw fatal("unsupported", "A backend takes a model's id, not its whole settings.");
  }
  return { ...(model && { model }), ...(mode && { mode }) };
}
