const codes = {
  invalidArgument: 3,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  unimplemented: 12,
};

export const hasCode = (error: unknown, ...names: (keyof typeof codes)[]): boolean =>
  names.some((name) => (error as { code?: unknown } | undefined)?.code === codes[name]);
