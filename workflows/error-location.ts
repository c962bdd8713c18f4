// Finds the line of the user's code at which a selector threw, from the error's stack.
//
// In process, a stack names real files. In Temporal's sandbox, Temporal rewrites it through the bundle's source map
// (see worker/bundle/source-map.ts), which names the user's files and not the interpreter's. The map is part of the
// stored bundle, so a replay finds the same line.

/** How many frames an error keeps. V8's ten are too few to get back out of a library. */
export const STACK_DEPTH = 100;

/** Calls a function with the stack limit raised. In the sandbox `Error` is frozen, and link.ts has raised it already. */
export function withDeepStacks<T>(call: () => T): T {
  const limit = Error.stackTraceLimit;
  if (limit >= STACK_DEPTH || !Reflect.set(Error, "stackTraceLimit", STACK_DEPTH)) return call();
  try {
    return call();
  } finally {
    Error.stackTraceLimit = limit;
  }
}

/** Matches `at name (file:line:column)` and `at file:line:column`. */
const FRAME = /^ +at (?:.*? \((.+:\d+):\d+\)|(?:async )?(.+:\d+):\d+)$/gm;

/** Returns `file:line` for each frame of the error's stack, innermost first. */
function framesOf(error: unknown): string[] {
  const { stack, message } = Object(error);
  if (typeof stack !== "string") return [];
  // The stack begins with the message, which may quote another stack.
  return [...stack.replace(String(message), "").matchAll(FRAME)].map(([, named, anonymous = ""]) => {
    const frame = named ?? anonymous;
    return frame.startsWith("file://") ? decodeURIComponent(frame.slice("file://".length)) : frame;
  });
}

/** Returns `file:line` of the user's innermost frame, if the stack has one inside the call that `evaluate` made. */
export function errorLocation(error: unknown): string | undefined {
  const perdureFolder = framesOf(new Error())[0]?.match(/^(.*)workflows.error-location/)?.[1];
  for (const frame of framesOf(error)) {
    if (perdureFolder && frame.startsWith(perdureFolder)) {
      // In process, the frames beyond `evaluate` lead back to whoever started the run.
      if (/workflows.evaluate\./.test(frame)) return undefined;
    } else if (!/^node:|\bnode_modules\b|<anonymous>/.test(frame)) return frame;
  }
  return undefined;
}
