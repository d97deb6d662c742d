/** It follows the element's theme through the same custom properties. */
export const styles = `
  :host {
    --_line: var(--millrace-border, light-dark(#dde1e5, #333942));
    --_corner: var(--millrace-radius, 10px);
    display: block;
  }
  [hidden] { display: none !important; }
  dialog {
    position: static;
    display: flex;
    flex-direction: column;
    box-sizing: border-box;
    width: 100%;
    max-width: none;
    max-height: none;
    margin: 0;
    padding: 0;
    border: 0;
    overflow: hidden;
    color: inherit;
    background: none;
  }
  dialog:not(.shown) { height: 0; visibility: hidden; }
  dialog.shown:not(:modal) { margin-top: 0.5rem; }
  dialog.shown.bordered:not(:modal) { border: 1px solid var(--_line); border-radius: var(--_corner); }
  dialog:modal {
    position: fixed;
    inset: 0;
    height: 100%;
    color: var(--millrace-text, CanvasText);
    background: var(--millrace-background, Canvas);
  }
  iframe { flex: none; width: 100%; height: var(--_height, 320px); border: 0; }
  :modal iframe { flex: 1; min-height: 0; }
  header, .choices { display: flex; flex-wrap: wrap; gap: 0.5rem; align-items: center; }
  header { justify-content: space-between; padding: 0.5rem 0.85rem; border-bottom: 1px solid var(--_line); }
  dialog:not(:modal) header { display: none; }
  .prompt { display: grid; gap: 0.5rem; padding: 0.85rem; border-top: 1px solid var(--_line); }
  p, pre { margin: 0; }
  p, bdi { font-weight: 600; }
  pre { max-height: 12rem; overflow: auto; font: inherit; white-space: pre-wrap; overflow-wrap: anywhere; }
  button {
    min-height: 2.25rem;
    padding: 0 0.8rem;
    border: 1px solid var(--_line);
    border-radius: calc(var(--_corner) * 0.8);
    color: inherit;
    background: none;
    font: inherit;
    cursor: pointer;
  }
  .choices button:first-child {
    border-color: transparent;
    color: var(--millrace-on-accent, light-dark(#fff, #072a2e));
    background: var(--millrace-accent, light-dark(#0b6b75, #5cc8d1));
  }
  button:disabled { opacity: 0.6; cursor: default; }
  @media (pointer: coarse) { button { min-height: 2.75rem; } }
  .theme { position: absolute; color: light-dark(#000, #fff); transition: color 1ms; forced-color-adjust: none; }
`;
