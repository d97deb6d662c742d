// A chunk of its own, since an app whose schemas validate themselves never needs it.

export { Validator } from "@cfworker/json-schema";
