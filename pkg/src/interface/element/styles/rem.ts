let remPx: number | undefined;

/** Makes a `rem` the reader's own text size, which a page's `html { font-size: 62.5% }` would change. */
export function withOwnRem(css: string): string {
  const size = (remPx ??= readerTextSize());
  return css.replace(/([\d.]+)rem\b/g, (_, rems: string) => `${Number(rems) * size}px`);
}

function readerTextSize(): number {
  const probe = document.documentElement.appendChild(document.createElement("div"));
  probe.style.setProperty("all", "initial", "important");
  const size = parseFloat(getComputedStyle(probe).fontSize);
  probe.remove();
  // A test's simulated page computes no sizes.
  return size || 16;
}
