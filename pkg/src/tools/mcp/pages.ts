type Page = { nextCursor?: string };

/** The pages of one of a server's lists. Only a missing cursor ends it: an empty one does not. */
export async function* pagesOf<Listed extends Page>(
  list: (params?: { cursor: string }) => Promise<Listed>,
): AsyncGenerator<Listed> {
  const cursors = new Set<string | undefined>();
  // A cursor that comes round again would otherwise be followed for ever.
  for (let cursor: string | undefined; !cursors.has(cursor);) {
    cursors.add(cursor);
    const page = await list(cursor === undefined ? undefined : { cursor });
    yield page;
    cursor = page.nextCursor ?? undefined;
  }
}
