import type { FinishReason } from "../../generated/types.js";

const SPELLINGS: { [Reason in FinishReason]?: string } = {
  "tool-calls": "tool_call",
  "content-filter": "content_filter",
};

/** A finish reason as the conventions spell it. They have no word for `pause` or `other`. */
export function spelled(reason: FinishReason): string {
  return SPELLINGS[reason] ?? reason;
}
