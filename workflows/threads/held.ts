/**
 * The key of a binding that lists the threads which the agent steps around a position hold. A subworkflow inherits it, so
 * that a sub-agent does not wait for a thread that its own caller will never give up.
 */
export const HELD = "held";
