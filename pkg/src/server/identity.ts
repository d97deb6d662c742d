/** Who is acting on a user's threads. */
export interface Author {
  id: string;
  name?: string;
  role?: string;
}

/** What `authorize` knows of a request. */
export interface Identity {
  /** Whose threads these are. */
  userId: string;
  /** Who is acting on them, if that is worth recording. */
  author?: Author;
  /** The caller may look, and change nothing. */
  readOnly?: boolean;
  /** JSON for the factory. */
  context?: unknown;
}
