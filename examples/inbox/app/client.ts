import { createClient } from "perdure/client";

/** One for the process. It connects on first use, so `next build` needs no server. */
export const client = createClient();
