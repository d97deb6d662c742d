// What a route's URL may end in. Its base is the app's choice, so paths are read from their end.

import type { Admitted } from "../admission.js";
import { checked } from "../body.js";
import type { ThreadService } from "../threads/service.js";
import { needsStore } from "./stateless.js";
import { StoredRoute } from "./stored.js";

const ACTION = /\/([^/]+)\/(stream|messages|stop|tasks)\/?$/;

export function actionOf(request: Request): { threadId: string; action: string } | undefined {
  const [, threadId, action] = ACTION.exec(new URL(request.url).pathname) ?? [];
  if (!threadId || !action) return undefined;
  return { threadId: checked(() => decodeURIComponent(threadId)), action };
}

export function isForTasks(request: Request): boolean {
  return ACTION.exec(new URL(request.url).pathname)?.[2] === "tasks";
}

/** A stop needs no body. A form on another site always names a type, and is refused for that. */
export function hasBody(request: Request): boolean {
  const isStop = actionOf(request)?.action === "stop";
  const type = request.headers.get("content-type") ?? "application/json";
  return request.method !== "GET" && !(isStop && type.startsWith("application/json"));
}

/** `purpose` is named if there is no store. */
export function storedRoute(
  service: ThreadService | undefined,
  admitted: Admitted,
  threadId: string,
  purpose: string,
): StoredRoute {
  if (!service) throw needsStore(purpose);
  return new StoredRoute(service, admitted, threadId);
}
