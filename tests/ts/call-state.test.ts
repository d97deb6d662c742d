import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { callStateOf, CLOSE_TEXTS, closeCall, isOpen } from "../../pkg/src/shim/run/call-state.js";
import { closeReasonOf } from "../../pkg/src/shim/run/stored-calls.js";

// The Rust tests read the same table. Only open calls have `mayHaveActed`.
const table = JSON.parse(
  readFileSync(new URL("../fixtures/call-states.json", import.meta.url), "utf8"),
);

test("the texts of closed calls are those of the table", () => {
  expect(CLOSE_TEXTS).toEqual(table.closeTexts);
});

describe.each(table.cases)("$name", (row) => {
  const part = { type: "tool-pay", toolCallId: "c", input: {}, ...row.part };
  const status = row.isForeign ? undefined : "waiting";
  const message = {
    id: "m",
    role: "assistant",
    status,
    metadata: { millrace: row.notes },
    parts: [part],
  };

  test("has its state and reason", () => {
    expect(callStateOf(part, message)).toBe(row.state);
    expect(closeReasonOf(part)).toBe(row.closeReason);
    expect(isOpen(part)).toBe("mayHaveActed" in row);
  });

  test("is closed according to whether it may have acted", () => {
    const closed = closeCall(part, message);
    expect(isOpen(closed)).toBe(false);
    if (!("mayHaveActed" in row)) expect(closed).toBe(part);
    else if (row.state === "declined") expect(callStateOf(closed)).toBe("denied");
    else expect(closeReasonOf(closed)).toBe(row.mayHaveActed ? "interrupted" : "cancelled");
  });
});

test("a closed call of format 1 has no note, and its reason is read from its text", () => {
  const part = closeCall({ type: "tool-pay", toolCallId: "c", state: "input-available", input: 1 });
  expect(closeReasonOf({ ...part, toolMetadata: undefined })).toBe("cancelled");
});
