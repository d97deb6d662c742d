import { css, type CSSResult } from "lit";

export const inspector: CSSResult = css`
  .frame {
    display: flex;
    flex-direction: column;
    height: 100%;
    font-size: 0.8125rem;
  }
  ol {
    list-style: none;
  }
  .toolbar {
    padding-inline: 0.5rem;
    border-bottom: 1px solid var(--_border);
  }
  [role="tablist"] {
    display: flex;
  }
  button[role="tab"] {
    height: 2.5rem;
    padding-inline: 0.6rem;
    border-radius: 0;
  }
  button[aria-selected="true"] {
    color: var(--_text);
    box-shadow: 0 -2px var(--_accent) inset;
  }
  .filter {
    flex-wrap: wrap;
    margin: 0.75rem 0.75rem 0;
  }
  .filter input {
    flex-basis: 12rem;
  }
  .scroller {
    flex: 1;
    overflow: hidden auto;
  }
  .content {
    padding: 0.75rem;
  }
  .hint {
    padding: 1rem;
    text-align: center;
  }
  .time {
    flex: none;
    text-align: end;
    white-space: nowrap;
    font-variant-numeric: tabular-nums;
  }
  .name {
    flex: none;
    max-width: 70%;
  }

  .span {
    --_bar: var(--_accent);
    padding-block: 0.3rem;
  }
  .span .row {
    align-items: baseline;
  }
  .span + [data-depth="0"] {
    margin-top: 1rem;
  }
  .span.run {
    --_bar: var(--_muted);
  }
  .span.tool {
    --_bar: var(--_warning);
  }
  .span[data-outcome="error"] {
    --_bar: var(--_danger);
  }
  .span.run .row {
    flex-wrap: wrap;
    row-gap: 0;
  }
  .span.run[data-depth="0"] .name {
    width: 100%;
    max-width: none;
  }
  .facts {
    flex: 1;
    font-size: 0.75rem;
  }
  .track {
    margin-top: 0.2rem;
    overflow: hidden;
    border-radius: 3px;
    background: var(--_surface);
  }
  .bar {
    min-width: 3px;
    height: 6px;
    border-radius: 3px;
    background: var(--_bar);
  }

  summary {
    gap: 0.35rem;
    min-height: 1.5rem;
    font-family: var(--_mono);
    font-size: 0.75rem;
  }
  .value {
    margin-bottom: 0.4rem;
    font-size: 0.75rem;
  }
  button.link {
    min-height: 1.5rem;
    padding: 0;
    border: 0;
    background: none;
    color: var(--_accent);
    font-size: 0.75rem;
    text-decoration: underline;
  }
  .request {
    padding-block: 0.4rem;
    border-bottom: 1px solid var(--_surface);
  }
  .request > .row {
    align-items: baseline;
  }
  .url {
    flex: 1;
    overflow-wrap: anywhere;
  }
  .entry {
    position: relative;
    display: grid;
    grid-template-columns: 3.5rem 3fr 2fr;
    gap: 0.5rem;
    border-bottom: 1px solid var(--_surface);
  }
  .entry .time {
    font-size: 0.75rem;
    line-height: 1.5rem;
  }
  .entry:not(:has([part="frame"], .link)) > :nth-child(2) {
    grid-column: span 2;
  }
  .entry > :last-child:not(:has(*)) {
    display: none;
  }
  .entry:has([open]) > div {
    grid-column: 2 / -1;
  }
  [part="frame"]:not([open]) .name {
    position: absolute;
    clip-path: inset(50%);
  }
  [part="frame"] .name {
    color: var(--_muted);
    font-weight: 400;
  }
`;
