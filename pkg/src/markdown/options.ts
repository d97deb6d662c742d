export const defaultLabels = {
  copyCode: "Copy code",
  copied: "Copied",
  copyFailed: "Could not copy",
  loadImage: "Load image from {host}",
  completed: "Completed",
  pending: "Not started",
};

export type MarkdownLabels = typeof defaultLabels;

export interface MarkdownOptions {
  /** More text may come, so a mark that is still open at the end is not shown. */
  streaming?: boolean;
  /** Origins, besides the page's own, whose images load without a click. */
  imageOrigins?: readonly string[];
  /** Replaces the words on buttons and checkboxes. */
  labels?: Partial<MarkdownLabels>;
}
