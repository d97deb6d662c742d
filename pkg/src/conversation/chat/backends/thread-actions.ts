import { fatal } from "../../../shim/error.js";
import type { ThreadActions, ThreadBackend } from "../../thread/backend.js";

export function callBackend(
  backend: ThreadBackend | undefined,
  name: keyof ThreadActions,
  values: unknown[],
): Promise<unknown> {
  const action = backend?.[name] as ((...values: unknown[]) => Promise<unknown>) | undefined;
  if (!action) throw fatal("unsupported", `This backend has no ${name}.`);
  return action.apply(backend, values);
}

/** The others leave the open thread open, so the chat's other actions need not wait for them. */
export function mayLeaveThread(name: keyof ThreadActions): boolean {
  return name !== "renameThread" && name !== "exportThread";
}
