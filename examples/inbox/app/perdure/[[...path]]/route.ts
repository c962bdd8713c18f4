import { createClient } from "perdure/client";
import { createHandler } from "perdure/http";

const handler = createHandler({
  // The client connects on first use, so `next build` needs no server.
  client: createClient(),
  basePath: "/perdure",
  workflows: ["refund"],
  // This takes every caller for Ann. Replace it with your app's sign-in, which returns nothing for a stranger.
  authenticate: () => ({ who: "ann", roles: ["finance"], can: ["read", "start", "approve", "operate"] }),
});

export { handler as GET, handler as POST, handler as OPTIONS };
