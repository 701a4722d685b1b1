interface Link<T> {
  readonly item: T;
  previous: Link<T> | undefined;
  next: Link<T> | undefined;
}

/** A sequence in which an item is inserted or removed anywhere in constant time. */
export class Order<T> {
  readonly #links = new Map<T, Link<T>>();
  #first: Link<T> | undefined;
  #last: Link<T> | undefined;

  /** Appends without `before`. */
  insert(item: T, before?: T): void {
    const next = before === undefined ? undefined : this.#links.get(before);
    const link = { item, previous: next ? next.previous : this.#last, next };
    this.#links.set(item, link);
    this.#join(link.previous, link);
    this.#join(link, next);
  }

  remove(item: T): void {
    const link = this.#links.get(item);
    if (!link) return;
    this.#links.delete(item);
    this.#join(link.previous, link.next);
  }

  after(item: T): T | undefined {
    return this.#links.get(item)?.next?.item;
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let link = this.#first; link; link = link.next) items.push(link.item);
    return items;
  }

  #join(previous: Link<T> | undefined, next: Link<T> | undefined): void {
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
  }
}
