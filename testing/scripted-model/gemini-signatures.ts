const PREFIX = "scripted thoughts of ";

/** From Gemini 3 on, the first call of each reply is signed, and must come back so for as long as its turn lasts. */
export const needsSignatures = (model: string): boolean => /(^|\/)gemini-([3-9]|[a-z-]+-latest$)/.test(model);

export const thoughtSignature = (model: string): string => Buffer.from(PREFIX + model).toString("base64");

/**
 * Checks the signature of a reply's first call. One that no scripted endpoint made is taken on trust: it comes from a
 * recording, or is Google's stand-in for the calls of other models, `skip_thought_signature_validator`.
 */
export function* invalidSignature(signature: unknown, model: string, place: string): Iterable<string> {
  if (!needsSignatures(model)) return;
  if (!signature) yield `${place}: Function call is missing a thought_signature in functionCall parts`;
  const scripted = Buffer.from(String(signature), "base64").toString().startsWith(PREFIX);
  if (scripted && signature !== thoughtSignature(model)) yield `${place}: Corrupted thought signature`;
}
