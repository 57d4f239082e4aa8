import type { SkeinError } from "./errors.js";

const firstPause = 200;
const longestPause = 5000;

/** Spaces out the tries of one request, for a number of seconds from its first failure. */
export class Retries {
  #deadline: number | undefined;
  #pause = firstPause;

  constructor(private readonly seconds: number, private readonly signal?: AbortSignal) {}

  /** Waits for the next try, or throws the error if there should be none. */
  async pauseAfter(error: SkeinError): Promise<void> {
    this.#deadline ??= performance.now() + 1000 * this.seconds;
    const pause = 1000 * error.retryAfter + (this.#pause * (1 + Math.random())) / 2;
    if (!["busy", "unavailable", "over_limit"].includes(error.code) || performance.now() + pause > this.#deadline) {
      throw error;
    }
    this.#pause = Math.min(2 * this.#pause, longestPause);
    await new Promise<void>((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.signal?.removeEventListener("abort", end);
        resolve();
      };
      const timer = setTimeout(end, pause);
      this.signal?.addEventListener("abort", end);
    });
  }
}
