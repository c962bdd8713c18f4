import type { Price } from "../../../contracts/agents/adapters.js";
import type { ExternalTurnRequest, TurnProgress } from "../../../contracts/agents/external-turn.js";
import type { Usage } from "../../../contracts/envelope.js";
import { RunError } from "../../../contracts/errors.js";
import { addSpend, NANO_PER_USD, noSpend } from "../../../contracts/spend.js";
import { sha256 } from "../../../storage/content.js";
import { SCRATCH_AREA, type Storage } from "../../../storage/storage.js";

/** Names of this length in the scratch area are what `perdure gc` clears away. */
export const scratchKey = (folder: string, turn: string): string =>
  `${SCRATCH_AREA}/${folder}/${sha256(turn).slice(0, 36)}`;

const noteKey = (turn: string): string => scratchKey("agent-turns", turn);

export async function readNote(storage: Storage, turn: string): Promise<TurnProgress | undefined> {
  const bytes = await storage.get(noteKey(turn));
  try {
    const note = bytes && JSON.parse(Buffer.from(bytes).toString());
    return note?.v === 1 ? note.progress : undefined;
  } catch {
    return undefined;
  }
}

export function priceUnknown(adapter: string, why: string): RunError {
  return new RunError(
    "price_unknown",
    `the run has a cap, but "${adapter}" ${why}. State what a turn costs in the config: ` +
      `prices: { ${JSON.stringify(adapter)}: { perTurn: 0.25 } }.`,
  );
}

/**
 * Keeps a turn's progress, with a note of it in storage. History hears only from attempts that return, so the note is
 * how the session and the cost of one that was lost, failed or cancelled are still known.
 */
export class TurnUsage {
  private saved: Promise<void> = Promise.resolve();

  private constructor(
    private readonly storage: Storage,
    private readonly turn: string,
    public progress: TurnProgress,
    /** The config's. It outranks what the agent reports. */
    readonly price: Price | undefined,
  ) {}

  static async open(storage: Storage, { turn, progress }: ExternalTurnRequest, price?: Price): Promise<TurnUsage> {
    return new TurnUsage(storage, turn, (await readNote(storage, turn)) ?? progress, price);
  }

  /** Resolves once the change is in storage. Writes keep their order. */
  note(change: Partial<TurnProgress> = {}): Promise<void> {
    this.progress = { ...this.progress, ...change };
    const bytes = Buffer.from(JSON.stringify({ v: 1, progress: this.progress }));
    const write = (): Promise<void> => this.storage.put(noteKey(this.turn), bytes);
    this.saved = this.saved.then(write, write);
    // The next write makes up for one that nobody waits for.
    this.saved.catch(() => {});
    return this.saved;
  }

  countPrompt(): Promise<void> {
    const { price } = this;
    return this.add(price !== undefined && "perTurn" in price ? Math.round(price.perTurn * NANO_PER_USD) : 0);
  }

  /** Takes the agent's running total. One that has fallen has started again from nothing. */
  countTotal(usd: number): Promise<void> {
    const reported = Math.round(usd * NANO_PER_USD);
    const before = this.progress.reported ?? 0;
    this.progress = { ...this.progress, reported };
    return this.add(this.price !== undefined ? 0 : reported >= before ? reported - before : reported);
  }

  countTokens(usage: Usage): Promise<void> {
    const { price } = this;
    if (price === undefined || "perTurn" in price) return this.add(0, usage);
    const { input, output, cacheRead = input, cacheWrite = input } = price;
    const { input_tokens, output_tokens, cache_read_tokens = 0, cache_write_tokens = 0 } = usage;
    const microUsd =
      input_tokens * input + output_tokens * output + cache_read_tokens * cacheRead + cache_write_tokens * cacheWrite;
    return this.add(Math.round(microUsd * (NANO_PER_USD / 1e6)), usage);
  }

  private add(nanoUsd: number, usage = noSpend().usage): Promise<void> {
    return this.note({ spend: addSpend(this.progress.spend, { nanoUsd, usage }) });
  }
}
