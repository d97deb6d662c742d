/** What a provider would answer in place of a reply. */
export class ProviderRefusal extends Error {
  constructor(
    message: string,
    readonly status: number = 400,
  ) {
    super(message);
  }
}

export function refuseIf(isRefused: unknown, message: string, status?: number): void {
  if (isRefused) throw new ProviderRefusal(message, status);
}
