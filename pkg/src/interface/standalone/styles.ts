/** Where the dialog fills the screen. */
export const PHONE = "(max-width: 32rem), (max-height: 30rem)";

export const styles = `
:host {
  --_accent: var(--millrace-accent, light-dark(#0b6b75, #5cc8d1));
  --_border: var(--millrace-border, light-dark(#dde1e5, #333942));
  position: fixed;
  z-index: 1000;
  inset-block-end: max(1rem, env(safe-area-inset-bottom));
  inset-inline-end: 1rem;
  color-scheme: light dark;
  font: var(--millrace-font-size, 0.9375rem) / 1.55 var(--millrace-font, system-ui, sans-serif);
  letter-spacing: normal;
  text-align: start;
}
:host([theme=light]) { color-scheme: light }
:host([theme=dark]) { color-scheme: dark }
* { box-sizing: border-box }
button {
  display: grid;
  flex: none;
  place-items: center;
  width: 2.75rem;
  height: 2.75rem;
  padding: 0;
  border: 0;
  border-radius: 50%;
  color: inherit;
  background: none;
  cursor: pointer;
}
button:focus-visible { outline: 2px solid var(--_accent); outline-offset: 2px }
svg { width: 45%; fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round }
[part=launcher] {
  width: 3.5rem;
  height: 3.5rem;
  color: var(--millrace-on-accent, light-dark(#fff, #072a2e));
  background: var(--_accent);
  box-shadow: 0 4px 14px #0004;
}
dialog {
  position: absolute;
  inset: auto;
  inset-block-end: 4.25rem;
  inset-inline-end: 0;
  flex-direction: column;
  width: 25rem;
  height: min(40rem, 100dvh - 6.5rem);
  margin: 0;
  padding: 0;
  overflow: hidden;
  overscroll-behavior: contain;
  border: 1px solid var(--_border);
  border-radius: calc(var(--millrace-radius, 10px) * 1.6);
  outline: 0;
  color: var(--millrace-text, light-dark(#1b1f24, #e7e9ec));
  background: var(--millrace-background, light-dark(#fff, #15181c));
  box-shadow: 0 12px 40px #0003;
}
dialog[open] { display: flex }
dialog:modal {
  position: fixed;
  inset: 0;
  width: 100%;
  max-width: none;
  height: 100dvh;
  max-height: none;
  padding-block: env(safe-area-inset-top) env(safe-area-inset-bottom);
  border: 0;
  border-radius: 0;
}
[part=header] {
  display: flex;
  align-items: center;
  padding: 0.25rem;
  padding-inline-start: 1rem;
  border-bottom: 1px solid var(--_border);
}
h2 { flex: 1; margin: 0; font-size: 1em }
p { margin: auto; padding: 1rem }
p:empty { display: none }
millrace-chat { flex: 1; height: auto; min-height: 0 }
`;
