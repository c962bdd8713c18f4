export type Query = Record<string, string | number | undefined>;

/** Returns a query with its question mark, or nothing. Empty parameters are left out. */
function searchOf(query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length === 0 ? "" : `?${new URLSearchParams(given as [string, string][])}`;
}

const segment = (id: string): string => encodeURIComponent(id.toWellFormed());

/** The addresses of the console's pages, and of what they link to. */
export class Urls {
  constructor(
    private readonly basePath: string,
    private readonly namespace: string,
    private readonly webUiUrl?: string,
  ) {}

  inbox(query?: Query): string {
    return `${this.basePath || "/"}${searchOf(query)}`;
  }

  runs(query?: Query): string {
    return `${this.basePath}/runs${searchOf(query)}`;
  }

  run(id: string, query?: Query): string {
    return `${this.basePath}/runs/${segment(id)}${searchOf(query)}`;
  }

  /** Something of a run's that has an address of its own, such as `gate` or `cancel`. */
  below(id: string, name: string, query?: Query): string {
    return `${this.run(id)}/${name}${searchOf(query)}`;
  }

  envelope(id: string): string {
    return `${this.basePath}/api/runs/${segment(id)}`;
  }

  transcript(id: string, step: string): string {
    return `${this.envelope(id)}/transcript${searchOf({ step })}`;
  }

  webUi(workflowId: string): string | undefined {
    const base = this.webUiUrl?.replace(/\/$/, "");
    return base && `${base}/namespaces/${segment(this.namespace)}/workflows/${segment(workflowId)}`;
  }
}
