// Default settings and a subscribed chat.
import { agentFor, chatOver } from "../lib/millrace.js";

export const create = (options) => chatOver(agentFor(options), options);
