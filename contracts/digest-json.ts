import { canonicalJson, type Json } from "./json.js";
import { digest } from "./text.js";

/** Returns a digest that is the same for equal values, whatever the order of their keys. */
export const digestJson = (value: Json): string => digest(canonicalJson(value));
