/** Whether the key belongs to an input method, as the Enter that confirms Japanese text does. */
export function isComposing(event: KeyboardEvent): boolean {
  // Safari ends the composition before its last keydown, which only the key code gives away.
  return event.isComposing || event.keyCode === 229;
}

/** Whether the device is mainly used by touch, and so has its keyboard on the screen. */
export function isTouchDevice(): boolean {
  return globalThis.matchMedia?.("(pointer: coarse)").matches ?? false;
}

/**
 * Whether the key submits its field. An on-screen keyboard has no Shift+Enter, so there Enter breaks
 * the line in a text area. Ctrl+Enter and Cmd+Enter submit on any device.
 */
export function isSubmitKey(event: KeyboardEvent): boolean {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return false;
  const isMultiline = (event.target as Element).localName === "textarea";
  return event.ctrlKey || event.metaKey || !isMultiline || !isTouchDevice();
}

export function isEscape(event: KeyboardEvent): boolean {
  return event.key === "Escape" && !isComposing(event);
}
