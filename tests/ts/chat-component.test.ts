import { MillraceChat } from "millrace/element";
import { expect, test } from "vitest";
import { propNames } from "../../pkg/src/interface/bindings/chat-element.js";

test("Chat takes every property of the element", () => {
  expect(propNames().sort()).toEqual(Object.keys(MillraceChat.properties).sort());
});
