import { printable } from "../print.js";

/** Lines at the foot of a terminal that are redrawn in place, under whatever else the process writes to stderr. */
export class LiveLines {
  private readonly ownWrite = process.stderr.write;
  private readonly write = (text: string): boolean => this.ownWrite.call(process.stderr, text);
  private drawn = 0;
  private atLineStart = true;

  constructor() {
    // A driver's `console.log` or a worker's warning would otherwise land among these lines, and be erased with them.
    process.stderr.write = (...args) => {
      this.clear();
      if (args[0].length > 0) this.atLineStart = args[0].at(-1) === "\n" || args[0].at(-1) === 0x0a;
      return Reflect.apply(this.ownWrite, process.stderr, args);
    };
  }

  draw(lines: readonly string[]): void {
    if (!this.atLineStart) return;
    const shown = lines.slice(-Math.max(1, (process.stderr.rows || 24) - 2));
    const text = shown.map((line) => `${printable(line, process.stderr)}\n`).join("");
    // Wrapping is off meanwhile, so that each line takes exactly one row.
    this.write(`${this.eraser()}\x1b[?7l${text}\x1b[?7h`);
    this.drawn = shown.length;
  }

  clear(): void {
    if (this.drawn > 0) this.write(this.eraser());
    this.drawn = 0;
  }

  close(): void {
    this.clear();
    process.stderr.write = this.ownWrite;
  }

  private eraser(): string {
    return this.drawn > 0 ? `\r\x1b[${this.drawn}A\x1b[J` : "";
  }
}
