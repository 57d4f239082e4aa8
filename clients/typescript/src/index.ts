/** The client of skein's HTTP API, for Node.js and browsers. */
export { attach } from "./attachments.js";
export { Skein } from "./client.js";
export type { Options } from "./connection.js";
export { SkeinError } from "./errors.js";
export type * from "./schema.js";
