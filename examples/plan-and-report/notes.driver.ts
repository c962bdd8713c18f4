import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { defineTool, ToolError } from "perdure";
import { z } from "zod";

const MOST_NOTES = 200;
const MOST_CHARACTERS = 20_000;

export const listNotes = defineTool({
  id: "notes.list",
  description: "Lists the notes in a folder",
  inputSchema: z.object({ folder: z.string() }),
  idempotent: true,
  execute: ({ input }) => notesIn(input.folder),
});

export const readNote = defineTool({
  id: "notes.read",
  description: "Reads one note",
  inputSchema: z.object({ folder: z.string(), file: z.string() }),
  idempotent: true,
  execute: async ({ input: { folder, file } }) => {
    // A model chose the name, so it must be one that the list has, and no path or link.
    if (!(await notesIn(folder)).includes(file)) {
      throw new ToolError({ code: "unknown_note", message: `there is no note ${JSON.stringify(file)}` });
    }
    return { file, text: (await readFile(join(folder, file), "utf8")).slice(0, MOST_CHARACTERS) };
  },
});

async function notesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const names = entries
    .filter((entry) => entry.isFile() && /^[^.].*\.(md|txt)$/.test(entry.name))
    .map(({ name }) => name);
  return names.sort().slice(0, MOST_NOTES);
}
