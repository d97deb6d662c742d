// What a page and our handler tell each other besides the request and its answer. The page sends no
// header of its own, which would need a CORS rule on every app's server.

/** Goes up when a page and a handler of different releases would misread each other. */
export const PROTOCOL_VERSION = 2;
/** In a request's `accept` header, before the version. */
export const VERSION_TYPE = "application/vnd.millrace.v";
/** Of an answer. */
export const VERSION_HEADER = "millrace-version";

/** With the code `unsupported`, this status means that only a reload can help. */
export const OUTDATED_STATUS = 412;
export const OUTDATED = "This page and the server run different versions. Please reload the page.";

/** The field of a request's JSON, and of an answer's, that holds a visitor's signed id. */
export const VISITOR_FIELD = "millraceVisitor";
/** The most that the field adds to a request. */
export const VISITOR_BYTES = 128;
/** The type of an answer that only gives a visitor's signed id. Nothing else was done. */
export const VISITOR_TYPE = "application/vnd.millrace.visitor+json";
