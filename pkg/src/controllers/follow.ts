import { Observable } from "./observable.js";

/** Scroll positions are fractional, and heights are rounded. */
const SLACK_PX = 4;

export interface FollowState {
  isFollowing: boolean;
}

/**
 * Keeps a scroller at its end as its content grows, until the reader scrolls up. It watches the size
 * of the children that the scroller has when it is attached, so the content belongs in one wrapper.
 */
export class FollowController extends Observable<FollowState> {
  #scroller: Element | undefined;
  #observer: ResizeObserver | undefined;
  #lastTop = 0;

  constructor() {
    super({ isFollowing: true });
  }

  /** A ref callback: it takes the scroller, and nothing when that leaves the page. */
  readonly attach = (scroller?: Element | null): void => {
    this.#observer?.disconnect();
    this.#scroller?.removeEventListener("scroll", this.#onScroll);
    this.#scroller?.removeEventListener("click", this.#onClick);
    this.#scroller = scroller ?? undefined;
    this.#lastTop = 0;
    if (!scroller) return;
    scroller.addEventListener("scroll", this.#onScroll);
    scroller.addEventListener("click", this.#onClick);
    this.#observer ??= new ResizeObserver(() => {
      // The scroll event of this frame may not have been sent yet.
      this.#onScroll();
      if (this.getState().isFollowing) this.follow();
    });
    for (const element of [scroller, ...Array.from(scroller.children)])
      this.#observer.observe(element);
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
