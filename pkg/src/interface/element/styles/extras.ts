import { css, type CSSResult } from "lit";

/** Suggestions, times, ratings, and the details of an error. */
export const extras: CSSResult = css`
  .suggestions button {
    flex: 0 1 auto;
    padding-block: 0.3rem;
    border-radius: calc(var(--_radius) * 1.6);
    color: var(--_text);
    text-align: start;
  }
  .empty .suggestions {
    justify-content: center;
    margin-top: 1rem;
  }
  .actions {
    flex-wrap: wrap;
  }
  .actions time {
    padding-inline: 0.4rem;
    color: var(--_muted);
    font-size: 0.75rem;
  }
  .user .actions time {
    order: 2;
  }
  .message .actions > button[aria-pressed="true"] {
    color: var(--_accent);
    opacity: 1 !important;
  }
  [aria-pressed="true"] > .icon {
    fill: color-mix(in srgb, currentColor 30%, transparent);
  }
  .divider {
    color: var(--_muted);
    font-size: 0.8125rem;
    text-align: center;
  }
  .divider::before,
  .divider::after {
    flex: 1;
    border-top: 1px solid var(--_border);
    content: "";
  }
  .details {
    color: var(--_muted);
    font-size: 0.8125rem;
  }
  .details summary {
    gap: 0.25rem;
    width: fit-content;
    min-height: 1.5rem;
  }
  /* The mark and the buttons stay beside the first line when the details unfold. */
  .error,
  .activity,
  .notices li {
    align-items: start;
  }
  .activity progress {
    align-self: center;
    width: 8rem;
  }
  :is(.error, .activity, .notices li) > .icon {
    height: 1lh;
  }
  @container (max-width: 32rem) {
    [part="task"] {
      flex-wrap: wrap;
      row-gap: 0;
      margin-bottom: 0.5rem;
    }
    [part="task"] > .name {
      flex: 1;
    }
    [part="task"] > .fill {
      order: 1;
      flex-basis: 100%;
      line-height: 1.2;
    }
    .error {
      flex-wrap: wrap;
      justify-content: end;
    }
    .error > .fill:has(+ button + button) {
      flex-basis: calc(100% - 1.5rem);
    }
  }

  .field {
    display: grid;
    gap: 0.2rem;
    margin: 0;
    padding: 0;
    border: 0;
  }
  .field legend {
    padding: 0;
  }
  .field select,
  .field textarea {
    min-height: 2rem;
    padding-inline: 0.5rem;
    border: 1px solid var(--_border);
    border-radius: calc(var(--_radius) * 0.7);
    background: var(--_background);
  }
`;
