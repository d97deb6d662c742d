const CHARACTERS_PER_TOKEN = 4;
/** About what providers charge for an image. */
const FILE_TOKENS = 1_000;
/** This much base64, in a data URL or in a field that a dialect has for it, is a file. */
const FILE_OPENING = /(?:base64,|"(?:data|bytes|result)":")[\w+/]{1024}/g;

/** Roughly the tokens in a request's JSON, for when its provider does not say. */
export function estimateTokens(json: string): number {
  return tokensIn(weightOfJson(json));
}

export function tokensIn(weight: number): number {
  return Math.ceil(weight / CHARACTERS_PER_TOKEN);
}

/** Its length, with a fixed one for each file. The weights of a request's messages add up. */
export function weightOfJson(json: string): number {
  let characters = json.length;
  let files = 0;
  FILE_OPENING.lastIndex = 0;
  for (let match; (match = FILE_OPENING.exec(json)); files++) {
    const end = json.indexOf('"', FILE_OPENING.lastIndex);
    FILE_OPENING.lastIndex = end < 0 ? json.length : end;
    characters -= FILE_OPENING.lastIndex - match.index;
  }
  return characters + files * FILE_TOKENS * CHARACTERS_PER_TOKEN;
}
