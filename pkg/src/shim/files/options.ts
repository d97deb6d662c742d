/** Another file, the URL of an upload, or nothing to keep the file as it is. */
export type PreparedFile =
  Blob | string | URL | { url: string; mediaType?: string; filename?: string } | undefined | void;

/** How attached files are read. */
export interface FileOptions {
  /** A larger file is left out, unread. Default 64 MiB. */
  maxFileBytes?: number;
  /** In one message. Any more are left out, unread. Default 100. */
  maxFiles?: number;
  /** Whether a browser scales photos down, turns them upright and converts them. Default `true`. */
  scaleImages?: boolean;
  /**
   * Uploads or converts each file before it is read. `signal` aborts if the person cancels.
   *
   * @example
   * createChat({
   *   agent,
   *   async prepareFile(file, { signal }) {
   *     const response = await fetch("/uploads", { method: "POST", body: file, signal });
   *     return (await response.json()).url;
   *   },
   * });
   */
  prepareFile?(
    file: File,
    context: { signal: AbortSignal },
  ): PreparedFile | PromiseLike<PreparedFile>;
}

/** All that decides whether a model can read a file. */
export interface FileType {
  mediaType: string;
  /** It is at a web address, and not inline. */
  isLink: boolean;
  isText: boolean;
}

/** Why a file of some type would be left out, if that is known before it is sent. */
export type FileVerdict = "unsupported" | "no-files" | undefined;
