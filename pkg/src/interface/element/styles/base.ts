import { css, type CSSResult } from "lit";

/** The theme, and the controls that both elements use. */
export const base: CSSResult = css`
  /* An app often gives one accent for both themes. It fills buttons as it is, under white or black,
     and is made light or dark enough wherever it is read on the background. */
  :host {
    --_fill: var(--millrace-accent, light-dark(#0b6b75, #5cc8d1));
    --_on-fill: var(--millrace-on-accent, var(--_contrast, light-dark(#fff, #072a2e)));
    --_accent: var(--_legible, var(--_fill));
  }
  @supports (color: lch(from light-dark(red, red) l c h)) {
    :host {
      --_contrast: lch(from var(--millrace-accent) clamp(0, (49.5 - l) * 1000, 100) 0 0);
      --_legible: light-dark(
        lch(from var(--millrace-accent) min(l, 45) c h),
        lch(from var(--millrace-accent) max(l, 65) c h)
      );
    }
  }
  :host {
    --_background: var(--millrace-background, light-dark(#fff, #15181c));
    --_surface: var(--millrace-surface, light-dark(#f4f5f6, #1f2329));
    --_text: var(--millrace-text, light-dark(#1b1f24, #e7e9ec));
    --_muted: var(--millrace-muted, light-dark(#59626d, #9da6b2));
    --_border: var(--millrace-border, light-dark(#dde1e5, #333942));
    --_success: var(--millrace-success, light-dark(#17703a, #6fd08f));
    --_warning: var(--millrace-warning, light-dark(#8a5300, #e9b75a));
    --_danger: var(--millrace-danger, light-dark(#b4232b, #ff9490));
    --_radius: var(--millrace-radius, 10px);
    --_mono: var(--millrace-mono-font, ui-monospace, Menlo, Consolas, "Liberation Mono", monospace);
    display: block;
    box-sizing: border-box;
    height: 36rem;
    overflow: hidden;
    container-type: inline-size;
    /* A container has no width of its own, and would vanish in a flex row or a dialog. */
    contain-intrinsic-inline-size: min(48rem, 100vw);
    max-width: 100%;
    color-scheme: light dark;
    color: var(--_text);
    background: var(--_background);
    font-family: var(--millrace-font, system-ui, sans-serif);
    font-size: var(--millrace-font-size, 0.9375rem);
    line-height: 1.55;
    font-style: normal;
    font-weight: normal;
    letter-spacing: normal;
    word-spacing: normal;
    white-space: normal;
    text-align: start;
    text-indent: 0;
    text-transform: none;
    overflow-wrap: break-word;
    scrollbar-color: var(--_border) transparent;
  }
  :host([theme="light"]) {
    color-scheme: light;
  }
  :host([theme="dark"]) {
    color-scheme: dark;
  }
  :host([hidden]),
  [hidden] {
    display: none !important;
  }
  * {
    box-sizing: border-box;
    min-width: 0;
    scrollbar-width: thin;
  }
  p,
  pre,
  ul,
  ol {
    margin: 0;
    padding: 0;
  }
  :focus-visible {
    outline: 2px solid var(--_accent);
    outline-offset: 1px;
  }
  [tabindex]:focus-visible,
  summary:focus-visible {
    outline-offset: -2px;
  }
  a {
    color: var(--_accent);
    text-underline-offset: 0.15em;
  }
  pre,
  code {
    font-family: var(--_mono);
    font-size: 0.8125rem;
  }

  button,
  input,
  select,
  textarea {
    font: inherit;
    color: inherit;
    accent-color: var(--_accent);
  }
  ::placeholder {
    color: var(--_muted);
    opacity: 1;
  }
  button,
  input:not([type="checkbox"]) {
    min-height: 2rem;
    padding: 0 0.75rem;
    border: 1px solid var(--_border);
    border-radius: calc(var(--_radius) * 0.7);
    background: var(--_background);
    font-size: 0.875rem;
  }
  button {
    display: inline-flex;
    flex: none;
    max-width: 100%;
    gap: 0.4rem;
    align-items: center;
    justify-content: center;
    cursor: pointer;
  }
  button.plain {
    border-color: transparent;
    background: none;
    color: var(--_muted);
  }
  button.primary {
    border-color: transparent;
    background: var(--_fill);
    color: var(--_on-fill);
    font-weight: 600;
  }
  @media (hover: hover) {
    button:hover {
      background: color-mix(in srgb, var(--_text) 7%, transparent);
    }
    button.primary:hover {
      background: color-mix(in srgb, var(--_fill) 88%, var(--_text));
    }
  }
  button.square {
    width: 2rem;
    padding: 0;
  }
  button[aria-disabled="true"] {
    opacity: 0.4;
    pointer-events: none;
  }

  summary {
    display: flex;
    gap: 0.5rem;
    align-items: center;
    min-height: 2rem;
    list-style: none;
    cursor: pointer;
  }
  summary::-webkit-details-marker {
    display: none;
  }
  summary > .icon {
    color: var(--_muted);
    width: 0.75rem;
  }
  .icon {
    display: block;
    flex: none;
    width: 1rem;
    height: 1rem;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.5;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .icon.stop {
    fill: currentColor;
  }
  .icon:is(.next, .previous):dir(rtl) {
    scale: -1 1;
  }
  details[open] > summary > .icon.next {
    rotate: 90deg;
    scale: 1;
  }
  @media (prefers-reduced-motion: no-preference) {
    .icon.busy {
      animation: spin 0.9s linear infinite;
    }
  }
  @keyframes spin {
    to {
      rotate: 1turn;
    }
  }
  @media (pointer: coarse) {
    /* Safari zooms in on a field with smaller text. */
    textarea,
    input:not([type="checkbox"]) {
      font-size: 1rem;
    }
    button,
    input:not([type="checkbox"]) {
      min-height: 2.5rem;
    }
    button.square {
      width: 2.5rem;
    }
  }

  .row {
    display: flex;
    gap: 0.5rem;
    align-items: center;
  }
  .wrap {
    flex-wrap: wrap;
  }
  .end {
    justify-content: end;
  }
  .stack {
    display: flex;
    flex-direction: column;
    gap: 0.6rem;
  }
  .fill {
    flex: 1;
  }
  span.fill,
  .name:not(p) {
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .name {
    font-weight: 600;
  }
  .muted {
    color: var(--_muted);
  }
  .danger {
    color: var(--_danger);
  }
  .value {
    max-height: 16rem;
    padding: 0.5rem 0.75rem;
    overflow: auto;
    border-radius: calc(var(--_radius) * 0.7);
    background: var(--_surface);
    white-space: pre-wrap;
  }
  .unseen,
  .skip:not(:focus) {
    position: absolute;
    width: 1px;
    height: 1px;
    overflow: hidden;
    clip-path: inset(50%);
    /* Wrapped to one pixel, an announced reply would be laid out as a line for each letter. */
    white-space: nowrap;
    user-select: none;
  }
`;
