// A chat's list of turns is a versioned record, in `chats/<hash of its thread's name>/`. It holds none of the chat's text.
import { sha256 } from "./content.js";
import { VersionedRecords } from "./versions.js";

/** One message that a person has sent to a chat, and the run that answers it. */
export interface ChatTurn {
  /** Counts from 1, and is part of the run's id. */
  number: number;
  /** The id that the person's page gave the message. */
  messageId: string;
  /** A digest of its text. */
  digest: string;
  /** The id of the thread's last message before the turn, unless the thread was empty. */
  after?: string;
  /** The epoch of the thread's head before the turn. */
  epoch?: number;
  /** How the run ended. */
  status?: "succeeded" | "failed" | "cancelled" | "interrupted";
}

/** A version's epoch is the number of its last turn. */
export const chatTurns = new VersionedRecords<{ turns: ChatTurn[] }>({
  what: "the turns of a chat",
  marker: "chat",
  parse: ({ turns }) => ({ turns: [...turns] }),
});

export const chatFolder = (thread: string): string => `chats/${sha256(JSON.stringify(thread))}/`;
