import { css, type CSSResult } from "lit";

/** Messages, and all that is in them. */
export const content: CSSResult = css`
  /* Earlier messages cost no layout until they are scrolled to. The margin has room for outlines. */
  .message {
    margin: -4px;
    padding: 4px;
    contain-intrinsic-block-size: auto 6rem;
  }
  .message:nth-last-of-type(n + 30) {
    content-visibility: auto;
  }
  .user {
    align-items: end;
  }
  .verbatim {
    white-space: pre-wrap;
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
    align-items: center;
    color: var(--_muted);
    font-size: 0.8125rem;
  }
  @media (hover: hover) {
    .message:not(:hover, :focus-within, :last-of-type) .actions > button {
      opacity: 0;
    }
  }
  .user .branches {
    order: 1;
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
  .sources {
    display: flex;
    flex-wrap: wrap;
    gap: 0.4rem;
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

  .markdown > * + *,
  blockquote > * + * {
    margin-top: 0.7em;
  }
  [role="heading"] {
    font-weight: 650;
    line-height: 1.3;
  }
  * + [role="heading"] {
    padding-top: 0.4em;
  }
  [aria-level="2"] {
    font-size: 1.35em;
  }
  [aria-level="3"] {
    font-size: 1.15em;
  }
  .markdown :is(ul, ol) {
    padding-inline-start: 1.6em;
  }
  .markdown :is(li + li, li > * + *) {
    margin-top: 0.25em;
  }
  .task {
    position: relative;
    list-style: none;
  }
  .task input {
    position: absolute;
    top: 0.35em;
    inset-inline-start: -1.4em;
    margin: 0;
  }
  .markdown .task > input + p {
    margin-top: 0;
  }
  blockquote {
    margin: 0;
    padding-inline-start: 0.9em;
    border-inline-start: 3px solid var(--_border);
    color: var(--_muted);
  }
  blockquote:has(> :first-child:dir(rtl)) {
    direction: rtl;
  }
  blockquote:has(> :first-child:dir(ltr)) {
    direction: ltr;
  }
  hr {
    border: 0;
    border-top: 1px solid var(--_border);
  }
  :not(pre) > code {
    padding: 0.1em 0.3em;
    border-radius: 4px;
    background: var(--_surface);
    font-size: 0.9em;
  }
  .table {
    overflow-x: auto;
  }
  table {
    min-width: 100%;
    border-collapse: collapse;
    font-size: 0.9375em;
  }
  th,
  td {
    padding: 0.35em 0.75em;
    border-bottom: 1px solid var(--_border);
    text-align: start;
  }
  :is(th, td):first-child {
    padding-inline-start: 0;
  }
  :is(th, td):last-child {
    padding-inline-end: 0;
  }
  :is(th, td).center {
    text-align: center;
  }
  :is(th, td).right {
    text-align: end;
  }
  .code {
    border-radius: var(--_radius);
    background: var(--_surface);
  }
  .code > .row {
    padding: 0.15rem 0.15rem 0 0.85rem;
    color: var(--_muted);
    font-size: 0.75rem;
  }
  .code pre {
    padding: 0 0.85rem 0.75rem;
    overflow-x: auto;
    tab-size: 2;
  }
  .hljs-comment,
  .hljs-quote,
  .hljs-meta {
    color: var(--_muted);
  }
  .hljs-keyword,
  .hljs-name,
  .hljs-selector-tag {
    color: light-dark(#8530b8, #d2a3f5);
  }
  .hljs-string,
  .hljs-regexp,
  .hljs-addition {
    color: var(--_success);
  }
  .hljs-number,
  .hljs-literal,
  .hljs-type,
  .hljs-built_in {
    color: var(--_warning);
  }
  .hljs-title,
  .hljs-attr,
  .hljs-attribute,
  .hljs-section {
    color: light-dark(#1a58b8, #86b8ff);
  }
  .hljs-deletion {
    color: var(--_danger);
  }
`;
