/** Each span of a message, as its source's name and the words that it covers. */
export function citedIn({ parts }) {
  const steps = [[]];
  for (const part of parts) {
    if (part.type === "step-start") steps.push([]);
    else steps.at(-1).push(part);
  }
  return steps.flatMap((step) => {
    const text = step.map((part) => (part.type === "text" ? part.text : "")).join("");
    return step.flatMap(({ url, title, providerMetadata }) =>
      (providerMetadata?.millrace?.spans ?? []).map(({ start, end }) => [
        url ?? title,
        text.slice(start, end),
      ]),
    );
  });
}
