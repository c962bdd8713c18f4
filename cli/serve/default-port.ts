/** Of `perdure serve` and `perdure dev`. */
export const DEFAULT_PORT = 8240;
