// The histories beside this file are of one run, from before a root could continue as new. Its loop went into a segment.
export const spin = {
  id: "spin",
  steps: [
    { kind: "loop", id: "spin", while: (_, iteration) => iteration < 100_010, maxIterations: 1e6, body: [] },
    { kind: "transform", id: "done", compute: () => "done" },
  ],
};
