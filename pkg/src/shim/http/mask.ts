/** A shorter secret is masked only where it stands as a word. */
const DISTINCTIVE_LENGTH = 8;

/** Returns the function that replaces each secret in a text, by default with as many asterisks. */
export function masker(
  secrets: readonly string[],
  markFor: (secret: string) => string = ({ length }) => "*".repeat(length),
): (text: string) => string {
  const patterns = secrets
    // Masking a header such as `x-version: 1` would only break the JSON.
    .filter((secret) => !/^(\d{0,4}|true|false|null)$/.test(secret))
    .sort((first, second) => second.length - first.length)
    .map((secret) => {
      const escaped = secret.replace(/[^\w]/g, "\\$&");
      return secret.length < DISTINCTIVE_LENGTH ? `(?<![\\w-])${escaped}(?![\\w-])` : escaped;
    });
  if (patterns.length === 0) return (text) => text;
  const pattern = new RegExp(patterns.join("|"), "g");
  return (text) => text.replace(pattern, markFor);
}

export function withoutUserInfo(url: string): string {
  return url.replace(/(?<=\/\/)[^/]*@/, "");
}
