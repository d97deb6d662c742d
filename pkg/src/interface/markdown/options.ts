export const defaultLabels = {
  copyCode: "Copy code",
  copied: "Copied",
  copyFailed: "Could not copy",
  loadImage: "Load image from {host}",
  completed: "Completed",
  pending: "Not started",
  note: "Note",
  tip: "Tip",
  important: "Important",
  warning: "Warning",
  caution: "Caution",
};

export type MarkdownLabels = typeof defaultLabels;

/** A numbered mark, which follows the text from `start` to `end` and leads to its source. */
export interface Citation {
  number: number;
  start: number;
  end: number;
  /** Absent for a document. */
  url?: string;
  title?: string;
}

export interface RenderOptions {
  /** More text may come, so a mark that is still open at the end is not shown. */
  streaming?: boolean;
  /** Origins whose images load without a click. `self` is the page's own. */
  imageOrigins?: readonly string[];
  /** The marks to show, as `withCitations` gives them. */
  citations?: readonly Citation[];
  /** Hears of a click on a mark. With it, a mark that has no link is a button. */
  onCitationClick?: (citation: Citation, event: Event) => void;
  /** Replaces the words on buttons, checkboxes and alerts. */
  labels?: Partial<MarkdownLabels>;
}
