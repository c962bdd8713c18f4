import type { Price } from "../../../contracts/agents/adapters.js";
import type { ExternalTurnRequest, TurnProgress } from "../../../contracts/agents/external-turn.js";
import type { Usage } from "../../../contracts/envelope.js";
import { RunError } from "../../../contracts/errors.js";
import { addSpend, NANO_PER_USD, noSpend } from "../../../contracts/spend.js";
import { sha256 } from "../../../storage/content.js";
import { SCRATCH_AREA, type Storage } from "../../../storage/storage.js";
import { statedPricing } from "../models/pricing.js";

/** Returns a key for a turn in the scratch area. `perdure gc` removes only names of this length there. */
export const scratchKey = (folder: string, turn: string): string =>
  `${SCRATCH_AREA}/${folder}/${sha256(turn).slice(0, 36)}`;

const progressKey = (turn: string): string => scratchKey("agent-turns", turn);

export async function readProgress(storage: Storage, turn: string): Promise<TurnProgress | undefined> {
  const bytes = await storage.get(progressKey(turn));
  try {
    const stored = bytes && JSON.parse(Buffer.from(bytes).toString());
    return stored?.v === 1 ? stored.progress : undefined;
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
 * Counts a turn's cost and tokens, and saves them to storage with the session's id. History records only the attempts
 * that return, so storage is how the session and the cost of a lost, failed or cancelled attempt are still known.
 */
export class TurnUsage {
  private saved: Promise<void> = Promise.resolve();

  private constructor(
    private readonly storage: Storage,
    private readonly turn: string,
    public progress: TurnProgress,
    /** The price in the config, which is used instead of any cost that the agent reports. */
    readonly price: Price | undefined,
  ) {}

  static async open(storage: Storage, { turn, progress }: ExternalTurnRequest, price?: Price): Promise<TurnUsage> {
    return new TurnUsage(storage, turn, (await readProgress(storage, turn)) ?? progress, price);
  }

  /** Resolves once the change is in storage. Writes keep their order. */
  save(change: Partial<TurnProgress> = {}): Promise<void> {
    this.progress = { ...this.progress, ...change };
    const bytes = Buffer.from(JSON.stringify({ v: 1, progress: this.progress }));
    const write = (): Promise<void> => this.storage.put(progressKey(this.turn), bytes);
    this.saved = this.saved.then(write, write);
    // A caller may ignore a failed write, since the next one stores the whole progress again.
    this.saved.catch(() => {});
    return this.saved;
  }

  countPrompt(): Promise<void> {
    const { price } = this;
    return this.add(price !== undefined && "perTurn" in price ? Math.round(price.perTurn * NANO_PER_USD) : 0);
  }

  /**
   * Charges the rise in the agent's running total. A total that has fallen has restarted from 0, and is charged whole.
   */
  countTotal(usd: number): Promise<void> {
    const reported = Math.round(usd * NANO_PER_USD);
    const before = this.progress.reported ?? 0;
    this.progress = { ...this.progress, reported };
    return this.add(this.price !== undefined ? 0 : reported >= before ? reported - before : reported);
  }

  countTokens(usage: Usage): Promise<void> {
    const { price } = this;
    if (price === undefined || "perTurn" in price) return this.add(0, usage);
    // ACP counts cached tokens apart from `input_tokens`, and `Pricing` counts them within it.
    const input_tokens = usage.input_tokens + (usage.cache_read_tokens ?? 0) + (usage.cache_write_tokens ?? 0);
    return this.add(statedPricing(price)({ ...usage, input_tokens }), usage);
  }

  private add(nanoUsd: number, usage = noSpend().usage): Promise<void> {
    return this.save({ spend: addSpend(this.progress.spend, { nanoUsd, usage }) });
  }
}
