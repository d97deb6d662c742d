// JSON Schema reads a `pattern` with the `u` flag. Those in the wild are written for Python, Go or
// JavaScript without that flag, which all forgive more.

const ESCAPE = String.raw`\\(?:[pPu]\{[^}]*\}|u\w{4}|x\w\w|k<\w+>|[^])`;
const TOKEN = new RegExp(
  String.raw`${ESCAPE}|\[\^?\]?(?:\\[^]|[^\\\]])*\]|\(\?P?<\w+>|\(\?P=\w+\)|\{\d*,?\d*\}|[^]`,
  "gu",
);
const CLASS_TOKEN = new RegExp(String.raw`${ESCAPE}|[a-z]-[a-z]|[A-Z]-[A-Z]|[^]`, "gu");

/** The same pattern in a form that the `u` flag accepts. Throws for one that has no such form. */
export function unicodePattern(pattern: string): string {
  try {
    new RegExp(pattern, "u");
    return pattern;
  } catch {
    const ignoresCase = pattern.startsWith("(?i)");
    const rewritten = pattern
      .slice(ignoresCase ? 4 : 0)
      .replace(TOKEN, (token) => rewriteToken(token, ignoresCase));
    return new RegExp(rewritten, "u").source;
  }
}

function rewriteToken(token: string, ignoresCase: boolean): string {
  if (token === "\\A") return "^";
  if (token === "\\Z" || token === "\\z") return "$";
  if (token[0] === "\\") return rewriteEscape(token);
  if (token[0] === "[" && token.length > 1) return rewriteClass(token, ignoresCase);
  if (token.startsWith("(?P=")) return `\\k<${token.slice(4, -1)}>`;
  if (token.startsWith("(?P<")) return token.replace("P", "");
  if (token[0] === "{" && /\d/.test(token)) return token.replace("{,", "{0,");
  if (/^[{}\]]/.test(token)) return token.replace(/[{}\]]/g, "\\$&");
  return ignoresCase && /^[a-z]$/i.test(token) ? `[${bothCases(token)}]` : token;
}

function rewriteClass(source: string, ignoresCase: boolean): string {
  const opening = source[1] === "^" ? "[^" : "[";
  const tokens: string[] = source.slice(opening.length, -1).match(CLASS_TOKEN) ?? [];
  const isSet = (token = ""): boolean => /^\\[dswp]/i.test(token);
  const members = tokens.map((token, at) => {
    // Beside a set such as `\w`, a hyphen cannot mean a range.
    if (token === "-" && (isSet(tokens[at - 1]) || isSet(tokens[at + 1]))) return "\\-";
    if (token === "]") return "\\]";
    if (token[0] === "\\") return token === "\\-" ? token : rewriteEscape(token);
    return ignoresCase && /^[a-z]/i.test(token) ? bothCases(token) : token;
  });
  return `${opening}${members.join("")}]`;
}

/** Only a character with a meaning may be escaped. An unknown escape of a letter stays an error. */
function rewriteEscape(token: string): string {
  return /^\\[a-z\d^$\\.*+?()[\]{}|/]/i.test(token) ? token : token.slice(1);
}

function bothCases(letters: string): string {
  return letters.toLowerCase() + letters.toUpperCase();
}
