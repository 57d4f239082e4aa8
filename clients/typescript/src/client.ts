import { toBlob } from "./attachments.js";
import { Connection, type Abortable, type Options } from "./connection.js";
import type * as api from "./schema.js";
import { route, type Query } from "./wire.js";

type QueryOf<Id extends keyof api.operations> = NonNullable<api.operations[Id]["parameters"]["query"]>;

/** The paths that take a method and have no id in them. */
type Path<Method extends "get" | "post"> = Exclude<
  { [P in keyof api.paths]: api.paths[P][Method] extends object ? P : never }[keyof api.paths],
  `${string}{${string}`
>;
type Json<T> = T extends { content: { "application/json": infer Value } } ? Value : never;
type ReplyOf<Operation> = Operation extends { responses: { 200: infer Reply } } ? Json<Reply> : never;
type BodyOf<Operation> = Operation extends { requestBody?: infer Body } ? Json<Body> : never;

/** A client of a node or a cluster. A request that fails for a passing reason is sent again, and its work is done once. */
export class Skein {
  readonly #connection: Connection;

  constructor(options: Options) {
    this.#connection = new Connection(options);
  }

  /** Starts a thread, and returns it once it is on disk. */
  async submit(goal: string, options: Omit<api.Goal, "goal"> & Abortable = {}): Promise<api.Thread> {
    return this.#post(route("threads"), options, { goal });
  }

  /** Starts a thread, and returns it once it has ended, waits or is suspended. Its status says which. */
  async run(goal: string, { signal, ...options }: Omit<api.Goal, "goal"> & Abortable = {}): Promise<api.Thread> {
    const request = { body: { ...options, goal }, query: { wait: true }, signal };
    const thread = await this.#connection.request<api.Thread>("POST", route("threads"), request);
    return settled(thread) ? thread : this.wait(thread.id, { signal });
  }

  /** Returns a thread once it has ended, waits or is suspended, however long that takes. */
  async wait(threadId: string, { signal }: Abortable = {}): Promise<api.Thread> {
    for (;;) {
      const thread = await this.#get<api.Thread>(route("threads", threadId), { wait: true }, signal);
      if (settled(thread)) {
        return thread;
      }
    }
  }

  /** Returns a thread as it is now. */
  async thread(threadId: string, { signal }: Abortable = {}): Promise<api.Thread> {
    return this.#get(route("threads", threadId), {}, signal);
  }

  /** Yields every thread that matches, newest first. The limit is the size of a page. */
  async *threads({ signal, ...filter }: api.Filter & Abortable = {}): AsyncGenerator<api.Thread, void> {
    do {
      const page = await this.#get<api.ThreadPage>(route("threads"), filter, signal);
      yield* page.threads;
      filter.cursor = page.cursor;
    } while (filter.cursor);
  }

  /** Returns the whole conversation. A stream goes on from its last_event_id. */
  async messages(threadId: string, { signal, ...query }: QueryOf<"listMessages"> & Abortable = {}): Promise<api.MessagePage> {
    for (let messages: api.Message[] = []; ; ) {
      const page = await this.#get<api.MessagePage>(route("threads", threadId, "messages"), query, signal);
      messages = messages.concat(page.messages);
      if (!page.more) {
        return { ...page, messages };
      }
      query.after = page.last_event_id;
    }
  }

  /**
   * Yields a thread's events, from its goal or after an event's id, until it settles. With follow, there is no end.
   * If the connection breaks, the stream goes on from where it was.
   */
  stream(
    threadId: string,
    { after, follow = false, signal }: Omit<QueryOf<"streamThread">, "access_token"> & Abortable = {},
  ): AsyncGenerator<api.StreamEvent, void> {
    return this.#connection.stream(route("threads", threadId, "stream"), after, follow, signal);
  }

  /** Steers a thread, answers its question, or follows up on its answer. */
  async send(threadId: string, text: string, { signal, ...options }: Pick<api.Signal, "attachments" | "key"> & Abortable = {}): Promise<api.Thread> {
    return this.signal(threadId, { ...options, signal: "inject", text }, { signal });
  }

  /** Sends a signal, such as stop or retry. */
  async signal(threadId: string, body: api.Signal, { signal }: Abortable = {}): Promise<api.Thread> {
    return this.#connection.request("POST", route("threads", threadId, "signals"), { body, signal });
  }

  /** Starts a new thread from a point in this one. */
  async fork(threadId: string, fork: api.Fork & Abortable): Promise<api.Thread> {
    return this.#post(route("threads", threadId, "forks"), fork);
  }

  /** Scores the latest answer, from 0 (wrong) to 1 (right). */
  async score(threadId: string, value: number, options: Omit<api.Score, "value"> & Abortable = {}): Promise<api.Thread> {
    return this.#post(route("threads", threadId, "scores"), options, { value });
  }

  /** Yields every call that waits for a decision. The limit is the size of a page. */
  async *approvals(
    { signal, ...filter }: Omit<QueryOf<"listApprovals">, "labels"> & api.Filter & Abortable = {},
  ): AsyncGenerator<api.Approval, void> {
    do {
      const page = await this.#get<api.ApprovalPage>(route("approvals"), filter, signal);
      yield* page.approvals;
      filter.cursor = page.cursor;
    } while (filter.cursor);
  }

  /** Lets a call run. It needs an approver's key. */
  async approve(approvalId: string, options: Omit<api.Decision, "approve"> & Abortable = {}): Promise<api.Thread> {
    return this.#post(route("approvals", approvalId), options, { approve: true });
  }

  /** Refuses a call. The model is told the reason. */
  async deny(approvalId: string, options: Omit<api.Decision, "approve"> & Abortable = {}): Promise<api.Thread> {
    return this.#post(route("approvals", approvalId), options, { approve: false });
  }

  /** Makes a short-lived key that reaches only one end user's threads. */
  async createToken(owner: string, options: Omit<api.TokenRequest, "owner"> & Abortable = {}): Promise<api.Token> {
    return this.#post(route("tokens"), options, { owner });
  }

  /** Returns one of a thread's files, with its media type. */
  async attachment(threadId: string, hash: string, { signal }: Abortable = {}): Promise<Blob> {
    return toBlob(await this.#get(route("threads", threadId, "attachments", hash), {}, signal));
  }

  /** Reads any other route, such as /v1/stats. */
  async get<P extends Path<"get">>(path: P, query: Query = {}, { signal }: Abortable = {}): Promise<ReplyOf<api.paths[P]["get"]>> {
    return this.#get(path, query, signal);
  }

  /** Posts to any other route, such as /v1/admin/delete. The request is not sent again once it may have arrived. */
  async post<P extends Path<"post">>(
    path: P, body?: BodyOf<api.paths[P]["post"]>, { signal }: Abortable = {},
  ): Promise<ReplyOf<api.paths[P]["post"]>> {
    return this.#connection.request("POST", path, { body, signal, repeatable: false });
  }

  async #get<Reply>(path: string, query: Query, signal?: AbortSignal): Promise<Reply> {
    return this.#connection.request("GET", path, { query, signal });
  }

  async #post<Reply>(path: string, { signal, ...options }: Abortable, fields: object = {}): Promise<Reply> {
    return this.#connection.request("POST", path, { body: { ...options, ...fields }, signal });
  }
}

function settled({ status }: api.Thread): boolean {
  return status !== "created" && status !== "running";
}
