import type { ErrorCode, ErrorReply } from "./schema.js";

/** A refusal by the node, or the code "unavailable" if no node answered. */
export class SkeinError extends Error {
  override readonly name = "SkeinError";

  /**
   * @param status The HTTP status, if there was a reply.
   * @param retryAfter How many seconds the node asks the caller to wait.
   */
  constructor(readonly code: ErrorCode, message: string, readonly status?: number, readonly retryAfter = 0) {
    super(message);
  }
}

/** Returns the error for a reply that is not the one asked for. It may be a proxy's, or another program's. */
export async function refusal(response: Response): Promise<SkeinError> {
  const { status } = response;
  const retryAfter = Number(response.headers.get("Retry-After")) || 0;
  const reply = (await response.json().catch(() => null)) as Partial<ErrorReply> | null;
  if (reply?.error?.code) {
    return new SkeinError(reply.error.code, reply.error.message, status, retryAfter);
  }
  const message = `the reply, with the status ${String(status)}, is not skein's; check the URL and any proxy`;
  return new SkeinError(status === 429 || status >= 500 ? "unavailable" : "invalid", message, status, retryAfter);
}

/** Returns the error for a connection that failed. A browser gives no cause, and reports a refusal by CORS in the same way. */
export function noReply(url: string, error: unknown): SkeinError {
  const hint = "document" in globalThis ? "; is this page's origin in cors_origins?" : "";
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  return new SkeinError("unavailable", `no reply from ${url}: ${String(cause)}${hint}`);
}
