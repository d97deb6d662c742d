import { css, type CSSResult, unsafeCSS } from "lit";
import { rules } from "../../markdown/styles.js";

/** Messages, and all that is in them. */
export const content: CSSResult = css`
  /* Earlier messages cost no layout until they are scrolled to. The margin has room for outlines. */
  .group,
  .message {
    margin: -4px;
    padding: 4px;
    contain-intrinsic-block-size: auto 6rem;
  }
  .group {
    display: flex;
    flex-direction: column;
    gap: inherit;
    contain-intrinsic-block-size: auto 180rem;
  }
  .early,
  .early > .message {
    content-visibility: auto;
  }
  .user {
    align-items: end;
  }
  .verbatim {
    white-space: pre-wrap;
  }
  /* A number that is cut over two lines of Arabic is hard to follow. */
  bdo {
    display: inline-block;
  }
  .bubble {
    max-width: 85%;
    padding: 0.5rem 0.9rem;
    border-radius: calc(var(--_radius) * 1.6);
    background: var(--_surface);
  }
  .system .bubble {
    max-width: none;
    color: var(--_muted);
    font-size: 0.875rem;
  }
  .editor {
    width: 100%;
  }
  .actions {
    gap: 0;
    margin: -0.5rem -0.25rem -0.25rem;
  }
  .branches {
    display: flex;
    margin: -0.25rem -0.25rem -0.5rem;
    align-items: center;
    color: var(--_muted);
    font-size: 0.8125rem;
  }
  @media (hover: hover) {
    .message:not(:hover, :focus-within, .last > :last-of-type) .actions > button {
      opacity: 0;
    }
  }
  /* The arrows keep their place whatever the numbers. */
  .branches > span {
    min-width: 3em;
    text-align: center;
    font-variant-numeric: tabular-nums;
  }
  img {
    display: block;
    max-width: 100%;
    max-height: 20rem;
    border-radius: var(--_radius);
  }
  .chip {
    display: inline-flex;
    gap: 0.4rem;
    align-items: center;
    max-width: 100%;
    min-height: 1.75rem;
    padding: 0 0.6rem;
    border: 1px solid var(--_border);
    border-radius: calc(var(--_radius) * 0.7);
    font-size: 0.8125rem;
    text-decoration: none;
  }
  .chip > :is(bdi, span) {
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .chip > button {
    margin-inline-end: -0.6rem;
  }
  [part="file"] {
    max-width: 100%;
  }
  .chip > button + button {
    margin-inline-start: 0.2rem;
  }
  .chip[data-status="failed"] {
    border-color: var(--_danger);
  }
  .file-problem {
    margin: 0.25rem 0 0;
    color: var(--_danger);
    font-size: 0.8125rem;
    overflow-wrap: anywhere;
  }
  .file-problems {
    max-height: 6rem;
    overflow-y: auto;
  }
  .user [part="file"] {
    text-align: end;
  }
  .sources {
    display: flex;
    flex-wrap: wrap;
    gap: 0.4rem;
  }
  .sources > :focus {
    outline: 2px solid var(--_accent);
  }
  .sources .number {
    flex: none;
    color: var(--_muted);
    font-variant-numeric: tabular-nums;
  }
  .sources a {
    text-decoration: none;
  }

  .reasoning {
    color: var(--_muted);
    font-size: 0.875rem;
  }
  .reasoning > .markdown {
    margin-inline-start: 0.35rem;
    padding-inline-start: 0.85rem;
    border-inline-start: 2px solid var(--_border);
  }
  .card {
    overflow: hidden;
    border: 1px solid var(--_border);
    border-radius: var(--_radius);
    font-size: 0.875rem;
  }
  .card summary,
  .heading {
    padding: 0.45rem 0.75rem;
  }
  .body,
  .note {
    padding: 0 0.75rem 0.65rem;
  }
  .caption {
    margin-block: 0.4rem 0.2rem;
    color: var(--_muted);
    font-size: 0.75rem;
  }
  .badge {
    display: inline-flex;
    flex: none;
    gap: 0.35rem;
    align-items: center;
    color: var(--_muted);
    font-size: 0.8125rem;
  }
  /* A long label takes a second line, and leaves room for what is beside it. */
  :is(summary, [part="task"]) > .badge {
    max-width: 55%;
  }
  [part="incomplete"] > .badge {
    flex: initial;
  }
  .heading .badge {
    display: flex;
  }
  .badge.check {
    color: var(--_success);
  }
  .badge.alert {
    color: var(--_warning);
  }
  .badge.close {
    color: var(--_danger);
  }
  .subagent {
    padding: 0.65rem 0.75rem;
    border-top: 1px solid var(--_border);
  }
  .terminal {
    /* Reversed, it stays scrolled to its end. */
    display: flex;
    flex-direction: column-reverse;
    max-height: 14rem;
    padding: 0.6rem 0.75rem;
    overflow: auto;
    background: #0e1114;
    color: #dfe3e8;
  }
  .terminal pre {
    white-space: pre-wrap;
  }
  .stderr {
    color: #ff9490;
  }
  .remark {
    color: #9da6b2;
    font-size: 0.75rem;
  }
  .prompt {
    padding: 0.85rem;
    border: 1px solid var(--_accent);
    border-radius: var(--_radius);
  }
  .prompt .wrap input {
    flex-basis: 14rem;
  }
  .option {
    display: flex;
    gap: 0.5rem;
    align-items: center;
    justify-content: start;
    padding-block: 0.35rem;
    text-align: start;
  }
  .option > span {
    flex: 1;
  }
  .option small {
    display: block;
    font-size: 0.8125rem;
  }

  :where(.markdown) {
    --_keyword: light-dark(#8530b8, #d2a3f5);
    --_title: light-dark(#1a58b8, #86b8ff);
    ${unsafeCSS(rules)}
  }
  @media (hover: hover) {
    .md-copy:hover {
      background: color-mix(in srgb, var(--_text) 7%, var(--_surface));
    }
  }
`;
