/** Where the dialog fills the screen. */
export const PHONE = "(max-width: 32rem), (max-height: 30rem)";

/** A page's `*` rules outrank those for the host, and reach the rest only by inheritance. No size is in `rem`, which the page sets. */
export const styles = `
:host {
  --_accent: var(--millrace-accent, light-dark(#0b6b75, #5cc8d1));
  --_border: var(--millrace-border, light-dark(#dde1e5, #333942));
  position: fixed !important;
  z-index: 2147483647;
  margin: 0 !important;
  padding: 0 !important;
  border: 0 !important;
  outline: 0 !important;
  background: none !important;
  font-size: medium !important;
  inset-block-end: max(16px, env(safe-area-inset-bottom));
  inset-inline-end: 16px;
  color-scheme: light dark;
}
:host([theme=light]) { color-scheme: light }
:host([theme=dark]) { color-scheme: dark }
[part=launcher], dialog {
  all: initial;
  visibility: inherit;
  color-scheme: inherit;
  font: var(--millrace-font-size, 0.9375em) / 1.55 var(--millrace-font, system-ui, sans-serif);
}
*, dialog { box-sizing: border-box }
button[part] {
  display: grid;
  flex: none;
  place-items: center;
  width: 44px;
  height: 44px;
  padding: 0;
  border: 0;
  border-radius: 50%;
  color: inherit;
  background: none;
  cursor: pointer;
}
button[part]:focus-visible { outline: 2px solid var(--_accent); outline-offset: 2px }
svg { width: 45%; fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round }
button[part=launcher] {
  width: 56px;
  height: 56px;
  color: var(--millrace-on-accent, lch(from var(--_accent) clamp(0, (49.5 - l) * 1000, 100) 0 0));
  background: var(--_accent);
  box-shadow: 0 4px 14px #0004;
}
dialog {
  display: none;
  position: absolute;
  inset-block-end: 68px;
  inset-inline-end: 0;
  flex-direction: column;
  width: 400px;
  height: min(640px, 100dvh - 104px);
  overflow: hidden;
  overscroll-behavior: contain;
  border: 1px solid var(--_border);
  border-radius: calc(var(--millrace-radius, 10px) * 1.6);
  color: var(--millrace-text, light-dark(#1b1f24, #e7e9ec));
  background: var(--millrace-background, light-dark(#fff, #15181c));
  box-shadow: 0 12px 40px #0003;
}
dialog[open] { display: flex }
dialog:modal {
  position: fixed;
  inset: 0;
  width: 100%;
  height: 100dvh;
  padding-block: env(safe-area-inset-top) env(safe-area-inset-bottom);
  border: 0;
  border-radius: 0;
}
[part=header] {
  display: flex;
  align-items: center;
  padding: 4px;
  padding-inline-start: 16px;
  border-bottom: 1px solid var(--_border);
}
h2 { flex: 1; margin: 0; font-size: 1em }
p { margin: auto; padding: 16px; unicode-bidi: plaintext }
p:empty { display: none }
millrace-chat { flex: 1; height: auto; min-height: 0 }
millrace-chat::part(usage) { display: none }
`;
