let observer: MutationObserver | undefined;

/**
 * To be called before a framework draws. It replaces the whole of a text that has grown, which
 * would drop a selection that starts or ends in it, so the selection is then put back.
 */
export function holdSelection(root: Element | null | undefined): void {
  const selection = root && getSelection();
  if (!selection || selection.isCollapsed) return;
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  const ends = [anchorNode, focusNode].filter((end) => end instanceof Text && root.contains(end));
  if (ends.length === 0) return;
  observer?.disconnect();
  const current = (observer = new MutationObserver(() => {
    current.disconnect();
    const fits = (end: Node, offset: number): boolean =>
      end.isConnected && offset <= (end.nodeValue ?? end.childNodes).length;
    if (fits(anchorNode!, anchorOffset) && fits(focusNode!, focusOffset))
      selection.setBaseAndExtent(anchorNode!, anchorOffset, focusNode!, focusOffset);
  }));
  for (const end of ends) current.observe(end!, { characterData: true });
  // If this drawing leaves the text alone, the reader may have moved on by the next.
  document.addEventListener("selectionchange", () => current.disconnect(), { once: true });
}
