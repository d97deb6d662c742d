// An MCP server's question. Its form loads with the first one.

import { guard } from "lit/directives/guard.js";
import { until } from "lit/directives/until.js";
import type { Pending } from "../../../generated/types.js";
import { toFailure } from "../../shim/error.js";
import { isObject } from "../../shim/run/input.js";
import { importLazily } from "../../shim/wasm/lazy.js";
import { errorBox, problemOf } from "./errors.js";
import type { View } from "./view.js";

const loadForm = /* @__PURE__ */ importLazily(() => import("./form.js"), "form");

export function isElicitation({ kind, input }: Pending): boolean {
  return kind === "question" && isObject(Object(input).elicitation);
}

export function elicitation(call: Pending, view: View): unknown {
  const { labels } = view;
  const failed = (error: unknown): unknown =>
    errorBox(problemOf(toFailure(error, "wasm"), labels), labels);
  return guard([view], () => until(loadForm().then(({ form }) => form(call, view), failed)));
}
