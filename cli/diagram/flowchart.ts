import { clip } from "../../contracts/text.js";
import { kinds } from "../../definition/kinds/index.js";
import type { Shape } from "../../definition/kinds/kind.js";
import { FINALLY } from "../../definition/workflow.js";
import type { Box, BoxStatus, Lane } from "./outline.js";

/** An arrow whose start is known, and whose target is not drawn yet. */
interface Tail {
  from: string;
  label?: string;
  dotted?: boolean;
}

/** Mermaid's brackets for each shape. */
const brackets: Record<Shape, [open: string, close: string]> = {
  call: ["[", "]"],
  value: ["(", ")"],
  choice: ["{{", "}}"],
  container: ["(", ")"],
  loop: ["{{", "}}"],
  gate: ["[/", "/]"],
  timer: ["(", ")"],
  child: ["[[", "]]"],
  end: ["([", "])"],
};

/** A run of a later release may have a kind that this one does not know. */
const shapeOf = ({ kind }: Box): Shape => (kind === FINALLY ? "container" : (kinds.get(kind)?.shape ?? "value"));

type Look = BoxStatus["status"] | "step" | "gate" | "control" | "terminal" | "unreached";

// Each style sets the colour of its text too, so that the text is readable on a dark page.
const looks: Record<Look, string> = {
  step: "fill:#e8f0fe,stroke:#4a74c9,color:#14213d",
  gate: "fill:#fff3d1,stroke:#c98a00,color:#3d2c00",
  control: "fill:#f3f4f6,stroke:#7b8494,color:#1f2937",
  terminal: "fill:#374151,stroke:#374151,color:#ffffff",
  unreached: "fill:#ffffff,stroke:#b4bac4,stroke-dasharray:4 3,color:#6b7280",
  pending: "fill:#ffffff,stroke:#7b8494,color:#1f2937",
  running: "fill:#dbeafe,stroke:#2563eb,stroke-width:2px,color:#14213d",
  waiting: "fill:#fff3d1,stroke:#c98a00,stroke-width:2px,color:#3d2c00",
  succeeded: "fill:#dcfce7,stroke:#16a34a,color:#0b3319",
  failed: "fill:#fee2e2,stroke:#dc2626,stroke-width:2px,color:#4c0d0d",
  skipped: "fill:#f3f4f6,stroke:#b4bac4,color:#6b7280",
  cancelled: "fill:#e5e7eb,stroke:#4b5563,color:#1f2937",
};

/** Writes a Mermaid flowchart. Nodes are numbered, so a user's text appears only in labels, escaped. */
export class Flowchart {
  private readonly nodes: string[] = [];
  // Apart from the nodes, because an arrow that is written inside a subgraph pulls both of its ends in.
  private readonly arrows: string[] = [];
  private readonly members = new Map<Look, string[]>();
  private readonly frames: string[] = [];
  /** The `end` steps, which lead on only to a `finally`. */
  private readonly stops: Tail[] = [];
  private indent = "";

  /** `ofRun` colours boxes by their status, not by their kind. */
  constructor(private readonly ofRun: boolean) {}

  draw(title: string, boxes: readonly Box[], ending: string | undefined): string {
    const start = this.node("end", `<b>${mermaidText(title)}</b>`, "terminal");
    const tails = this.sequence(boxes, [{ from: start }]);
    if (ending !== undefined && tails.length > 0) this.join(tails, this.node("end", mermaidText(ending), "terminal"));
    const styles = [...this.members].flatMap(([look, names]) => [
      `classDef ${look} ${looks[look]}`,
      `class ${names.join(",")} ${look}`,
    ]);
    const frames = this.frames.map((name) => `style ${name} fill:#8890a012,stroke:#b4bac4`);
    return ["flowchart TD", ...this.nodes, ...this.arrows, ...styles, ...frames].join("\n  ");
  }

  private sequence(boxes: readonly Box[], tails: Tail[]): Tail[] {
    // Every box is drawn before any route, since a route may lead forwards.
    const drawn = boxes.map((box) => ({ box, ...this.box(box) }));
    const heads = new Map(drawn.map(({ box, head }) => [box.id, head]));
    const exits: Tail[] = [];
    let before = tails;
    for (const { box, head, tails: own } of drawn) {
      if (box.kind === FINALLY) before = [...before, ...this.stops];
      this.join(before, head);
      before = box.routes === undefined ? own : [];
      for (const { to, label } of box.routes ?? []) {
        const routed = own.map((tail) => ({ label, ...tail }));
        const target = to === undefined ? undefined : heads.get(to);
        if (target === undefined) exits.push(...routed);
        else this.join(routed, target);
      }
    }
    return [...before, ...exits];
  }

  private lane({ boxes, label, fails }: Lane, from: string, dotted = false): Tail[] {
    const tails = this.sequence(boxes, [{ from, label, dotted }]);
    if (!fails) return tails;
    if (tails.length > 0) this.join(tails, this.node("end", "fail", this.ofRun ? "unreached" : "failed"));
    return [];
  }

  private box(box: Box): { head: string; tails: Tail[] } {
    const shape = shapeOf(box);
    const inFrame = (shape === "container" || shape === "loop") && box.lanes.length > 0;
    if (inFrame) this.openFrame();
    const from = this.node(shape, labelOf(box), this.lookOf(box, shape));

    const tails = box.lanes.length === 0 ? [{ from }] : box.lanes.flatMap((lane) => this.lane(lane, from));
    if (inFrame) this.closeFrame();

    // A loop is left from the end of its body, so that what follows is drawn below the body and not beside it.
    if (shape === "loop" && box.lanes.length > 0) {
      const repeats = tails.map((tail) => ({ ...tail, label: tail.label || "again" }));
      this.join(repeats, from);
    }
    if (shape === "end") this.stops.push(...tails.splice(0));
    if (box.compensate) this.lane(box.compensate, from, true);
    return { head: from, tails: box.catch ? [...tails, ...this.lane(box.catch, from, true)] : tails };
  }

  private lookOf({ kind, lanes, progress, recordsInChild }: Box, shape: Shape): Look {
    if (this.ofRun) return progress?.status ?? (recordsInChild || kind === FINALLY ? "control" : "unreached");
    if (shape === "gate" || shape === "timer") return "gate";
    return lanes.length > 0 || shape === "choice" || shape === "end" ? "control" : "step";
  }

  private node(shape: Shape, label: string, look: Look): string {
    const name = `n${this.nodes.length}`;
    const [open, close] = brackets[shape];
    this.nodes.push(`${this.indent}${name}${open}"${label}"${close}`);
    this.members.set(look, [...(this.members.get(look) ?? []), name]);
    return name;
  }

  private join(tails: readonly Tail[], to: string): void {
    for (const { from, label, dotted } of tails) {
      this.arrows.push(`${from} ${dotted ? "-.->" : "-->"}${label?.trim() ? `|"${mermaidText(label)}"|` : ""} ${to}`);
    }
  }

  private openFrame(): void {
    const name = `f${this.frames.length}`;
    this.frames.push(name);
    this.nodes.push(`${this.indent}subgraph ${name}[" "]`);
    this.indent += "  ";
  }

  private closeFrame(): void {
    this.indent = this.indent.slice(2);
    this.nodes.push(`${this.indent}end`);
  }
}

function labelOf({ id, kind, detail, progress }: Box): string {
  const small = (first: string, second?: string): string =>
    `<br/><small>${mermaidText(first)}${second ? ` · ${mermaidText(second)}` : ""}</small>`;
  return `<b>${mermaidText(id)}</b>${small(kind, detail)}${progress ? small(progress.status, progress.note) : ""}`;
}

/** Letters, digits, and the marks that mean nothing to Mermaid, Markdown or HTML where they stand. */
const harmless = /[\p{L}\p{N}\p{M} ,…]|(?<=\p{L})[._/-](?=[\p{L}\p{N}])/uy;

/** Mermaid looks for formulas, icons, `\\n` and its own markers after it decodes entities. A word joiner hides them. */
const decodedSyntax = /\$(?=\$)|:(?=fa-)|\\(?=n)|[ﬂ¶]/g;

/** A user's text as it may stand in a quoted label. All else becomes an entity, such as `#34;`. */
function mermaidText(text: string): string {
  const shown = clip(text.replace(/[\s\p{Cc}]+/gu, " "), 160).replace(decodedSyntax, "$&\u2060");
  return shown.replace(/./gu, (character, at: number) => {
    harmless.lastIndex = at;
    return harmless.test(shown) ? character : `#${character.codePointAt(0)};`;
  });
}
