// How our handler refuses a request for its size. A `Failure` has no field for a limit, so a page
// that words the refusal in its reader's language reads the number back from the message.

export function overLimit(bytes: number): string {
  return `The request is over the limit of ${bytes} bytes.`;
}

export function bytesAllowedBy(message: string): number | undefined {
  const bytes = /The request is over the limit of (\d+) bytes\./.exec(message)?.[1];
  return bytes === undefined ? undefined : Number(bytes);
}
