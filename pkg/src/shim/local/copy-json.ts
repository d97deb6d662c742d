/** Throws for a value that JSON would lose or garble. `undefined` becomes `null`. */
export function copyAsJson(value: unknown): unknown {
  const text = JSON.stringify(value ?? null, (_, field: unknown) => {
    if (field instanceof Map || field instanceof Set) throw new TypeError("it holds a Map or Set");
    return field;
  });
  if (text === undefined) throw new TypeError(`it is a ${typeof value}`);
  return JSON.parse(text);
}
