/** Paths, queries and server-sent events, with no I/O. */
import { SkeinError } from "./errors.js";
import type { StreamEvent } from "./schema.js";

export type Query = Record<string, string | number | boolean | string[] | Record<string, string> | undefined>;

/** Returns a path in which each id stays one segment. */
export function route(...segments: string[]): string {
  for (const segment of segments) {
    if (!segment || segment === "." || segment === "..") {
      throw new SkeinError("invalid", `${JSON.stringify(segment)} is not an id`);
    }
  }
  return "/v1/" + segments.map(encodeURIComponent).join("/");
}

/** Returns a query as the API reads it, with a map such as labels as labels=KEY=VALUE. */
export function search(query: Query): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (typeof value === "object") {
      const items = Array.isArray(value) ? value : Object.entries(value).map((pair) => pair.join("="));
      items.forEach((item) => { parameters.append(name, item); });
    } else if (value !== undefined) {
      parameters.append(name, String(value));
    }
  }
  const text = parameters.toString();
  return text && "?" + text;
}

/** Reads one connection's events. The node writes each as one line of JSON, which repeats its id and its type. */
export class EventParser {
  readonly #decoder = new TextDecoder();
  #line = "";

  feed(chunk: Uint8Array): StreamEvent[] {
    const lines = this.#decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = this.#line + (lines[0] ?? "");
    this.#line = lines.pop() ?? "";
    return lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length)) as StreamEvent);
  }
}
