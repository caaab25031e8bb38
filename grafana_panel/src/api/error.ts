export class ApiError extends Error {
  /** The status is 0 or less if nothing answered. */
  constructor(
    readonly status: number,
    body?: { message?: unknown } | null,
  ) {
    super();
    const said = typeof body?.message === 'string' && !this.unreachable && body.message;
    this.message =
      said || (this.unreachable ? 'kpiloop does not answer' : `kpiloop answered with HTTP ${status}`);
  }

  static from(error: unknown): ApiError {
    return error instanceof ApiError ? error : new ApiError(0);
  }

  /** 502 and 504 come from a proxy in the backend's place. */
  get unreachable(): boolean {
    return this.status <= 0 || this.status === 502 || this.status === 504;
  }

  /** The token, the user's role or the backend's store is not the one that this page started with. */
  get shutOut(): boolean {
    return this.status === 403 || this.status === 412;
  }

  /** The same request may succeed later. */
  get temporary(): boolean {
    return this.status < 400 || this.status >= 500 || [401, 408, 412, 429].includes(this.status);
  }
}
