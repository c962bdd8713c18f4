import { defineTool } from "perdure";
import { z as z3 } from "zod/v3";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const photograph = defineTool({
  id: "photograph",
  description: "Takes a picture.",
  inputSchema: z3.object({ at: z3.date() }),
  execute({ input, attach }) {
    attach({ mediaType: "image/png", data: PNG });
    return `Taken in ${input.at.getUTCFullYear()}.`;
  },
});

export const opaque = defineTool({
  id: "opaque",
  description: "Has a schema that cannot describe itself.",
  inputSchema: { "~standard": { validate: (value: unknown) => ({ value }) } },
  execute: () => "ok",
});
