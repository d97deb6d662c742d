// The rules of `mockModel(turns, {strict: true})`.

import type { MockRequest } from "../request.js";
import { checkBinding, checkHistory, prefixOf } from "./history.js";
import { modelOf } from "./models.js";
import { ProviderRefusal } from "./refusal.js";
import { checkSchemas } from "./schemas.js";
import { checkSettings } from "./settings.js";

/** What the provider of the request's model would refuse it with, if anything. */
export function refusalOf(request: MockRequest): ProviderRefusal | undefined {
  const model = modelOf(request);
  try {
    checkSettings(request, model);
    checkSchemas(request, model);
    checkHistory(request, model);
    if (model?.bindsThinking) checkBinding(request);
    return undefined;
  } catch (error) {
    if (error instanceof ProviderRefusal) return error;
    throw error;
  }
}

/** The end of the signature for an answer to this request. Empty unless the model binds it. */
export function bindingOf(request: MockRequest): string {
  const isClaudes = request.dialect === "anthropic" || request.dialect === "bedrock";
  return isClaudes && modelOf(request)?.bindsThinking ? prefixOf(request) : "";
}
