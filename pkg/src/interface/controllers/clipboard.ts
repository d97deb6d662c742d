// What a paste holds. Many programs copy words together with a picture of them, and a copied file
// or picture comes with its name or its address as text.

export interface Pasted {
  /** Empty if the clipboard's text only names its files. */
  text: string;
  files: File[];
}

export function pastedIn({ clipboardData }: ClipboardEvent): Pasted {
  const text = clipboardData?.getData("text/plain") ?? "";
  const files = Array.from(clipboardData?.files ?? []);
  if (files.length === 0) return { text, files };
  const lines = text.split(/[\r\n]+/).filter((line) => line.trim());
  const isName = (line: string): boolean => files.some(({ name }) => line.trim().endsWith(name));
  const html = clipboardData?.getData("text/html");
  const isAddress =
    /^(https?|blob|data|file):\S+$/.test(text.trim()) && (!html || /<img/i.test(html));
  if (lines.every(isName) || isAddress) return { text: "", files };
  return { text, files: files.filter(({ type }) => !type.startsWith("image/")) };
}
