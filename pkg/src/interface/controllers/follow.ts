import { Observable } from "./observable.js";

/** Scroll positions are fractional, and heights are rounded. */
const SLACK_PX = 4;

export interface FollowState {
  isFollowing: boolean;
}

/** Keeps a scroller at its end as its content grows, until the reader scrolls up. */
export class FollowController extends Observable<FollowState> {
  #scroller: Element | undefined;
  #sizes: ResizeObserver | undefined;
  #children: MutationObserver | undefined;
  #lastTop = 0;

  constructor() {
    super({ isFollowing: true });
  }

  /** A ref callback: it takes the scroller, and nothing when that leaves the page. */
  readonly attach = (scroller?: Element | null): void => {
    // Vue calls a ref again on every render.
    if (scroller === this.#scroller) return;
    this.#sizes?.disconnect();
    this.#children?.disconnect();
    this.#scroller?.removeEventListener("scroll", this.#onScroll);
    this.#scroller?.removeEventListener("click", this.#onClick);
    this.#scroller = scroller ?? undefined;
    this.#lastTop = 0;
    if (!scroller) return;
    scroller.addEventListener("scroll", this.#onScroll);
    scroller.addEventListener("click", this.#onClick);
    this.#sizes ??= new ResizeObserver(this.#onResize);
    this.#children ??= new MutationObserver(this.#onChildren);
    this.#children.observe(scroller, { childList: true });
    this.#sizes.observe(scroller);
    scroller.childNodes.forEach(this.#watch);
  };

  /** Goes to the end, and stays there. */
  readonly follow = (): void => {
    this.update({ isFollowing: true });
    if (!this.#scroller) return;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
  };

  /** Keeps the view where it is through a change that the reader asked for. */
  readonly hold = (): void => {
    this.update({ isFollowing: false });
    // It may all fit, and then nothing scrolls or changes size.
    requestAnimationFrame(this.#onScroll);
  };

  readonly #watch = (child: Node): void => {
    if (child.nodeType === Node.ELEMENT_NODE) this.#sizes?.observe(child as Element);
    else this.#children?.observe(child, { characterData: true });
  };

  readonly #onChildren = (records: MutationRecord[]): void => {
    for (const { addedNodes, removedNodes } of records) {
      removedNodes.forEach((it) => it instanceof Element && this.#sizes?.unobserve(it));
      addedNodes.forEach(this.#watch);
    }
    // Text has no size to watch. Watching the scroller anew gives one report, after the next layout.
    this.#sizes?.unobserve(this.#scroller as Element);
    this.#sizes?.observe(this.#scroller as Element);
  };

  readonly #onResize = (): void => {
    // The scroll event of this frame may not have been sent yet.
    this.#onScroll();
    if (this.getState().isFollowing) this.follow();
  };

  readonly #onScroll = (): void => {
    if (!this.#scroller) return;
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    if (scrollHeight - scrollTop - clientHeight <= SLACK_PX) this.update({ isFollowing: true });
    else if (scrollTop < this.#lastTop) this.update({ isFollowing: false });
    this.#lastTop = scrollTop;
  };

  readonly #onClick = ({ target }: Event): void => {
    if ((target as Element).closest("details:not([open]) > summary")) this.hold();
  };
}
