import { useInsertionEffect, useRef, useState } from "react";

/** A function that never changes, and gives the value of the last render that was committed. */
export function useLatest<Value>(value: Value): () => Value {
  const ref = useRef(value);
  useInsertionEffect(() => {
    ref.current = value;
  });
  return useState(() => () => ref.current)[0];
}
