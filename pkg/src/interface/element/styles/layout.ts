import { css, type CSSResult } from "lit";

/** The frame around the messages. */
export const layout: CSSResult = css`
  ul:not(.markdown *) {
    list-style: none;
  }
  .frame,
  .main {
    position: relative;
    display: flex;
    flex-direction: column;
  }
  .frame {
    height: 100%;
  }
  .main {
    flex: 1;
    min-height: 0;
  }
  .scroller {
    flex: 1;
    overflow: hidden auto;
  }
  .column {
    width: 100%;
    max-width: var(--millrace-width, 48rem);
    margin-inline: auto;
    padding: 1rem;
  }
  .log {
    display: flex;
    flex-direction: column;
    gap: 0.75rem;
    min-height: 100%;
  }
  .empty {
    margin: auto;
    color: var(--_muted);
    font-size: 1.25em;
    text-align: center;
  }
  /* An untranslated label keeps its punctuation at its end on a right-to-left page. */
  .drawer > p {
    unicode-bidi: plaintext;
  }
  button.skip {
    position: absolute;
    z-index: 2;
    inset-block-start: 0.25rem;
    inset-inline-start: 0.25rem;
  }
  .dock {
    position: relative;
    display: grid;
    gap: 0.5rem;
    padding-top: 0;
  }
  .latest {
    position: absolute;
    top: -2.75rem;
    left: calc(50% - 1rem);
    display: flex;
    overflow: hidden;
    border: 1px solid var(--_border);
    border-radius: 50%;
    background: var(--_background);
    box-shadow: 0 2px 8px #0002;
  }
  .latest:has(:focus-visible) {
    outline: 2px solid var(--_accent);
  }

  .box {
    display: grid;
    gap: 0.25rem;
    padding: 0.5rem;
    border: 1px solid var(--_border);
    border-radius: calc(var(--_radius) * 1.4);
    box-shadow: 0 1px 4px #0000000d;
  }
  .box:has(textarea:focus) {
    outline: 1px solid var(--_accent);
    border-color: var(--_accent);
  }
  .box[data-dropping] {
    outline: 2px dashed var(--_accent);
    background: color-mix(in srgb, var(--_accent) 8%, transparent);
  }
  .box textarea {
    max-height: 12rem;
    padding: 0.3rem 0.5rem;
    border: 0;
    outline: 0;
    background: none;
    resize: none;
    field-sizing: content;
  }
  /* A click on it with nothing to send must not take the focus from the field. */
  button.send[aria-disabled="true"] {
    pointer-events: auto;
    cursor: default;
  }
  .settings {
    flex: 1;
    gap: 0 0.75rem;
    color: var(--_muted);
    font-size: 0.8125rem;
  }
  .setting {
    max-width: 12rem;
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  select.setting {
    height: 2rem;
    padding-inline-end: 0.35rem;
    border: 0;
    background: var(--_background);
    cursor: pointer;
    field-sizing: content;
  }
  .usage {
    display: flex;
    gap: 0.5rem;
    align-items: center;
    margin-inline-start: auto;
    font-variant-numeric: tabular-nums;
  }
  progress {
    width: 2.5rem;
    height: 4px;
    overflow: hidden;
    border: 0;
    border-radius: 2px;
    background: var(--_border);
    appearance: none;
  }
  ::-webkit-progress-bar {
    background: none;
  }
  ::-webkit-progress-value {
    background: var(--_accent);
  }
  ::-moz-progress-bar {
    background: var(--_accent);
  }

  .panels,
  .queue {
    max-height: min(16rem, 30vh);
    overflow: auto;
    border-radius: var(--_radius);
    background: var(--_surface);
    font-size: 0.875rem;
  }
  .panels:not(:has(*)) {
    display: none;
  }
  .panels > * + * {
    border-top: 1px solid var(--_border);
  }
  .panels summary {
    padding: 0.1rem 0.75rem;
  }
  .panels .value {
    padding: 0;
  }
  .queue {
    padding: 0.15rem;
    padding-inline-start: 0.75rem;
  }
  .queue li {
    justify-content: end;
    gap: 0 0.5rem;
  }
  /* Long labels push the buttons to the next line, and never squeeze the text. */
  .queue .summary {
    flex: 1 1 9rem;
    padding-block: 0.25rem;
    line-height: 1.35;
  }
  .queue small {
    color: var(--_muted);
    font-size: 0.75rem;
  }
  .queue .summary p {
    display: -webkit-box;
    overflow: hidden;
    -webkit-box-orient: vertical;
    -webkit-line-clamp: 2;
  }
  .queue .controls {
    gap: 0;
  }
  [part="refused"] .summary p {
    display: block;
    white-space: pre-wrap;
  }
  [part="refused"] :is(small, .reason) {
    color: var(--_danger);
  }
  .queue .reason {
    width: 100%;
  }
  /* What the server confirms within a second is never mentioned. */
  .outbox {
    animation: hold-back 1s;
  }
  @keyframes hold-back {
    from,
    to {
      max-height: 0;
      margin-bottom: -0.5rem;
      padding: 0;
      visibility: hidden;
    }
  }
  .todo {
    padding-block: 0.1rem;
  }
  .todo > span {
    flex: none;
    color: var(--_muted);
  }
  .todo[data-status="completed"] bdi {
    color: var(--_muted);
    text-decoration: line-through;
  }
  .todo[data-status="completed"] span {
    color: var(--_success);
  }
  .todo[data-status="in_progress"] * {
    color: var(--_accent);
    font-weight: 600;
  }
  .notices,
  .activity {
    font-size: 0.875rem;
  }
  .notices {
    color: var(--_muted);
  }
  [data-level="warning"] {
    color: var(--_warning);
  }
  [data-level="error"] {
    color: var(--_danger);
  }
  .error {
    padding: 0.5rem 0.75rem;
    border-radius: var(--_radius);
    background: color-mix(in srgb, var(--_danger) 9%, var(--_background));
    font-size: 0.875rem;
  }
  .error > .icon {
    color: var(--_danger);
  }

  .threads {
    position: relative;
    z-index: 1;
    padding: 0.25rem 0.5rem;
    border-bottom: 1px solid var(--_border);
  }
  .toggle {
    max-width: 100%;
  }
  .drawer {
    position: absolute;
    inset: 100% 0 auto;
    max-height: min(24rem, 60vh);
    padding: 0.75rem;
    border-block: 1px solid var(--_border);
    background: var(--_surface);
    box-shadow: 0 8px 16px #0002;
  }
  .toggle[aria-expanded="false"] + .drawer {
    display: none;
  }
  .drawer > .row > button.fill {
    flex: 1;
  }
  .drawer ul {
    /* The padding has room for outlines. */
    margin: -3px;
    padding: 3px;
    overflow: auto;
  }
  .rename,
  .rename > .row {
    gap: 0.25rem;
  }
  .drawer li {
    gap: 0;
    border-radius: calc(var(--_radius) * 0.7);
  }
  .drawer li:has([aria-current="true"]) {
    background: color-mix(in srgb, var(--_text) 7%, transparent);
  }
  button.thread {
    flex: 1;
    color: inherit;
    text-align: start;
  }
  @media (hover: hover) {
    .drawer li:not(:hover, :focus-within) .square {
      width: 0;
      border: 0;
      opacity: 0;
    }
  }
  @container (min-width: 52rem) {
    /* A scroll bar that came and went would move the column. */
    .scroller {
      scrollbar-gutter: stable both-edges;
    }
    .frame {
      flex-direction: row;
    }
    .threads {
      width: 15rem;
      padding: 0;
      border: 0;
    }
    .toggle {
      display: none;
    }
    .threads .toggle + .drawer {
      position: static;
      display: flex;
      height: 100%;
      max-height: none;
      border: 0;
      box-shadow: none;
    }
  }
`;
