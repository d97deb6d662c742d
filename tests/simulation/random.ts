/** A seeded source of chance. The same label always gives the same numbers. */
export function random(...label) {
  let state = 0x811c9dc5;
  for (const character of label.join())
    state = Math.imul(state ^ character.charCodeAt(0), 0x01000193);
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((((state ^ (state >>> 15)) >>> 0) / 2 ** 32) * limit);
  };
  below(1);
  return {
    below,
    chance: (percent) => below(100) < percent,
    pick: (choices) => choices[below(choices.length)],
  };
}
