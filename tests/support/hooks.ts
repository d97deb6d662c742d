import { JSDOM } from "jsdom";
import { createElement, StrictMode } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { onTestFinished, vi } from "vitest";

/** Renders a React hook in jsdom. `current` is its latest result, and `seen` has every one. */
export function renderHook(useHook, props?) {
  const { window } = new JSDOM("<div></div>");
  vi.stubGlobal("window", window);
  vi.stubGlobal("document", window.document);
  const root = createRoot(window.document.querySelector("div"));
  const Probe = (given) => (hook.seen.push((hook.current = useHook(given))), null);
  const hook = {
    current: undefined,
    seen: [],
    render: (next) =>
      flushSync(() => root.render(createElement(StrictMode, null, createElement(Probe, next)))),
  };
  onTestFinished(() => root.unmount());
  hook.render(props);
  return hook;
}
