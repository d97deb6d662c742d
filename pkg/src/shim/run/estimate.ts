const CHARACTERS_PER_TOKEN = 4;
/** About what providers charge for an image. */
const FILE_TOKENS = 1_000;
/** This much base64, in a data URL or in a field that a dialect has for it, is a file. */
const FILE_OPENING = /(?:base64,|"(?:data|bytes|result)":")[\w+/]{1024}/g;

/** Roughly the tokens in a request's JSON, for when its provider does not say. */
export function estimateTokens(json: string): number {
  let characters = json.length;
  let files = 0;
  FILE_OPENING.lastIndex = 0;
  for (let match; (match = FILE_OPENING.exec(json)); files++) {
    const end = json.indexOf('"', FILE_OPENING.lastIndex);
    FILE_OPENING.lastIndex = end < 0 ? json.length : end;
    characters -= FILE_OPENING.lastIndex - match.index;
  }
  return Math.ceil(characters / CHARACTERS_PER_TOKEN) + files * FILE_TOKENS;
}
