/** A set of strings that forgets its oldest member once it has more than `most`. */
export class LatestSet extends Set<string> {
  /** An iterator keeps its place, whereas a new one would first pass over every member that has been deleted. */
  private readonly oldest = this.values();

  constructor(private readonly most: number) {
    super();
  }

  override add(member: string): this {
    super.add(member);
    if (this.size > this.most) this.delete(this.oldest.next().value as string);
    return this;
  }
}
