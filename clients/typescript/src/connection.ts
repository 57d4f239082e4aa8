/** Requests and streams that outlast a node's restart. */
import { noReply, refusal, SkeinError } from "./errors.js";
import { Retries } from "./retries.js";
import type { StreamEvent } from "./schema.js";
import { EventParser, search, type Query } from "./wire.js";

/** A node answers a wait, or writes to a quiet stream, well within silenceMs. So a longer silence is a dead connection. */
const wait = "25s";
const silenceMs = 60_000;
/** A request gets one more millisecond for this many bytes of its body, since fetch does not say how an upload is going. */
const slowestBytesPerMs = 20;

export interface Options {
  /** A node's address, such as http://127.0.0.1:8722, or those of a cluster's nodes, which are tried in turn. */
  url: string | string[];
  /** A key or a token, or a function that fetches a token. That is called again when the token has expired. */
  key: string | (() => Promise<string>);
  /** For how many seconds a request that fails for a passing reason is sent again. The default is 30. */
  retryFor?: number;
  /** Replaces the global fetch. */
  fetch?: typeof fetch;
}

export interface Abortable {
  /** Ends the call, which throws the signal's reason. The thread carries on. */
  signal?: AbortSignal | undefined;
}

export interface RequestOptions extends Abortable {
  body?: unknown;
  query?: Query | undefined;
  /** False for a request that must not be sent again once it may have arrived. */
  repeatable?: boolean;
}

/** One try of a request. */
class Attempt {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;

  constructor(readonly url: string, private readonly caller?: AbortSignal) {
    caller?.throwIfAborted();
    caller?.addEventListener("abort", this.close);
  }

  /** Awaits the network, and turns its failure or its silence into a SkeinError. */
  async receive<T>(pending: Promise<T>, limitMs = silenceMs): Promise<T> {
    const timer = limitMs < Infinity ? setTimeout(() => { this.#controller.abort(new Error("timed out")); }, limitMs) : undefined;
    try {
      return await pending;
    } catch (error) {
      throw noReply(this.url, error);
    } finally {
      clearTimeout(timer);
    }
  }

  readonly close = (): void => {
    this.caller?.removeEventListener("abort", this.close);
    this.#controller.abort();
  };
}

export class Connection {
  readonly #options: Options;
  readonly #urls: string[];
  #node = 0;
  #key: Promise<string> | undefined;

  constructor(options: Options) {
    this.#options = options;
    this.#urls = [options.url].flat().map((url) => url.trim().replace(/\/+$/, "").replace(/\/v1$/, ""));
    if (this.#urls.length === 0 || !this.#urls.every((url) => /^https?:\/\/[^/]/i.test(url))) {
      throw new TypeError("give a node's URL, such as http://127.0.0.1:8722");
    }
  }

  async request<Reply>(method: string, path: string, { body, query = {}, signal, repeatable = true }: RequestOptions): Promise<Reply> {
    // Unlike randomUUID, this also works in a page that is not served over HTTPS.
    const headers: Record<string, string> = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
    if (query.wait) {
      headers["Skein-Timeout"] = wait;
    }
    const json = body === undefined ? null : JSON.stringify(body);
    const init = json === null ? { method } : { method, body: json, headers: { "Content-Type": "application/json" } };
    const limitMs = repeatable ? silenceMs + (json?.length ?? 0) / slowestBytesPerMs : Infinity;
    for (const retries = this.#retries(signal); ; ) {
      const attempt = this.#attempt(signal);
      try {
        const response = await this.#open(attempt, path + search(query), { ...init, headers: { ...init.headers, ...headers } }, limitMs);
        if (!response.ok || !response.headers.get("Content-Type")?.startsWith("application/json")) {
          throw await attempt.receive(refusal(response));
        }
        const length = Number(response.headers.get("Content-Length"));
        return (await attempt.receive(response.json(), silenceMs + length / slowestBytesPerMs)) as Reply;
      } catch (error) {
        signal?.throwIfAborted();
        if (!repeatable && !(error instanceof SkeinError && error.status === 429)) {
          throw error;
        }
        await this.#pause(retries, attempt, error);
      } finally {
        attempt.close();
      }
    }
  }

  async *stream(path: string, after: string | undefined, follow: boolean, signal?: AbortSignal): AsyncGenerator<StreamEvent, void> {
    for (let retries = this.#retries(signal); ; ) {
      const attempt = this.#attempt(signal);
      try {
        const response = await this.#open(attempt, path + search({ after, follow }), {}, silenceMs);
        if (response.status === 204) {
          return;
        }
        if (!response.ok || !response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
          throw await attempt.receive(refusal(response));
        }
        retries = this.#retries(signal);
        for (const reader = response.body.getReader(), parser = new EventParser(); ; ) {
          const chunk = await attempt.receive(reader.read());
          if (chunk.done) {
            throw new SkeinError("unavailable", `${attempt.url} closed the stream`);
          }
          for (const event of parser.feed(chunk.value)) {
            signal?.throwIfAborted();
            after = event.id;
            yield event;
            if (event.type === "settled" && !follow) {
              return;
            }
          }
        }
      } catch (error) {
        signal?.throwIfAborted();
        await this.#pause(retries, attempt, error);
      } finally {
        attempt.close();
      }
    }
  }

  #retries(signal?: AbortSignal): Retries {
    return new Retries(this.#options.retryFor ?? 30, signal);
  }

  #attempt(signal?: AbortSignal): Attempt {
    return new Attempt(this.#urls[this.#node] ?? "", signal);
  }

  /** Sends a request. If the token is refused, it gets a new one and sends the request once more. */
  async #open(attempt: Attempt, target: string, init: Init, limitMs: number): Promise<Response> {
    const send = async (key: Promise<string>): Promise<Response> => {
      const headers = { ...init.headers, Authorization: `Bearer ${await key}` };
      return attempt.receive((this.#options.fetch ?? fetch)(attempt.url + target, { ...init, headers, signal: attempt.signal }), limitMs);
    };
    const key = (this.#key ??= this.#newKey());
    const response = await send(key);
    if (response.status !== 401 || typeof this.#options.key !== "function") {
      return response;
    }
    await attempt.receive(response.text());
    if (this.#key === key) { // otherwise another request has asked for a token already
      this.#key = undefined;
    }
    return send((this.#key ??= this.#newKey()));
  }

  #newKey(): Promise<string> {
    const { key } = this.#options;
    const fetched = typeof key === "function" ? key() : Promise.resolve(key);
    return fetched.then(checkKey).catch((error: unknown) => {
      this.#key = undefined;
      throw error;
    });
  }

  async #pause(retries: Retries, attempt: Attempt, error: unknown): Promise<void> {
    if (!(error instanceof SkeinError)) {
      throw error;
    }
    if (error.code === "unavailable") {
      this.#node = (this.#urls.indexOf(attempt.url) + 1) % this.#urls.length;
    }
    await retries.pauseAfter(error);
  }
}

interface Init {
  method?: string;
  body?: string;
  headers?: Record<string, string>;
}

/** Keeps a key that no header can hold out of fetch's error, which would quote it. */
function checkKey(key: unknown): string {
  if (typeof key !== "string" || !/^[!-~]+$/.test(key.trim())) {
    throw new TypeError('that is not a key or a token; "skein keys create" makes a key');
  }
  return key.trim();
}
