// The playhead. It asks for one frame at a time, so a slow page skips frames and never lags.

import { callForParts, coalesced } from "./api.js";

const RATE_FRAMES = 20;

export class Player {
  /** The viewer's latest `state`, and the frame that is shown. */
  source = null;
  frame = null;
  isPlaying = false;
  speed = 1;
  /** Whether the playhead is ahead of the tracking. */
  isWaiting = false;

  #clock = 0;
  #target = null; // the seconds that are sought, until their frame is shown
  #steps = 0;
  #beats = [];
  #animation = 0;

  /** `display` gives the controls' values. `onChange` gets any new frame's blobs. */
  constructor(display, onChange, onError) {
    this.display = display;
    this.onChange = onChange;
    /** Fetches the present frame again, as after a change of the controls. */
    this.refresh = coalesced(
      () => this.#load(),
      (error) => {
        this.play(false);
        onError(error);
      },
    );
  }

  get seconds() {
    return this.#target ?? this.frame?.seconds ?? 0;
  }

  /** Frames a second that go by, and that are shown, or null if that is not known yet. */
  get rates() {
    if (this.#beats.length < 2) return null;
    const [first, last] = [this.#beats[0], this.#beats.at(-1)];
    const span = (last.when - first.when) / 1000;
    return [(last.position - first.position) / span, (this.#beats.length - 1) / span];
  }

  get canPlay() {
    return !this.source.isOver || this.source.count > 1;
  }

  /** Takes the viewer's state, whenever that has been fetched. */
  follow(source, isPaused) {
    const before = this.source;
    this.source = source;
    if (source.source !== before?.source) {
      this.frame = null;
      this.#go(0);
      this.play(!isPaused);
    } else if (before.isLive && !source.isLive) {
      this.seek(source.tracked); // a camera that has ended leaves its tracks to be played
    } else if (source.run !== before.run && !source.isLive) {
      this.#go(this.seconds);
    } else if (this.isWaiting || (this.frame?.next === null && source.count > before.count)) {
      this.refresh();
    }
    if (this.isPlaying && !this.canPlay) this.play(false);
  }

  play(isPlaying) {
    this.isPlaying = isPlaying && this.canPlay;
    this.#clock = this.seconds;
    this.#beats = [];
    cancelAnimationFrame(this.#animation);
    if (this.isPlaying) this.#animate(performance.now());
    this.onChange();
  }

  seek(seconds) {
    this.#go(Math.max(seconds, 0));
    this.play(false);
  }

  step(frames) {
    if (this.isWaiting) this.#target = null;
    this.#steps += frames;
    this.play(false);
    this.refresh();
  }

  #go(seconds) {
    this.#clock = this.#target = seconds;
    this.#steps = 0;
    this.refresh();
  }

  #animate(before) {
    this.#animation = requestAnimationFrame(() => {
      const now = performance.now();
      this.#animate(now);
      if (this.source.isLive) this.refresh();
      else if (this.frame && !this.isWaiting) this.#advance(Math.min((now - before) / 1000, 1));
    });
  }

  #advance(seconds) {
    const { frame, source } = this;
    this.#clock += seconds * this.speed;
    if (source.isOver && frame.position === source.count - 1) {
      const interval = Math.min(source.end / frame.position, 1);
      if (this.#clock >= frame.seconds + interval) this.#go(source.start);
    } else if (this.#clock >= (frame.next ?? frame.seconds)) {
      this.#go(this.#clock);
    }
  }

  #query() {
    const { frame } = this;
    if (this.source.isLive) {
      return this.isPlaying || !frame ? { after: frame?.position } : { position: frame.position };
    }
    if (this.#target !== null || !frame) return { seconds: this.seconds };
    const position = frame.position + this.#steps;
    this.#steps = 0;
    return { position };
  }

  async #load() {
    const [query, source] = [this.#query(), this.source];
    const [frame, points, jpeg, ...meshes] = await callForParts("frame", {
      ...query,
      display: this.display(),
    });
    const picture = frame && (await createImageBitmap(new Blob([jpeg])));
    const isLate = "after" in query && this.frame && !this.isPlaying;
    if (source.source !== this.source.source || isLate) return;
    this.isWaiting = frame ? frame.isEarly : !source.isOver && !source.isLive;
    if (this.isWaiting) this.#target ??= this.seconds; // it may be tracked again from the start
    if (source.isLive || (!this.isWaiting && this.#target === query.seconds)) this.#target = null;
    if (this.#steps && !this.isWaiting) this.refresh();
    if (!frame) return this.onChange();
    if (frame.position < this.frame?.position) this.#beats = [];
    if (this.isPlaying && frame.position !== this.frame?.position) {
      const beat = { when: performance.now(), position: frame.position };
      this.#beats = [...this.#beats, beat].slice(-RATE_FRAMES);
    }
    this.frame = frame;
    this.onChange({ points, picture, meshes });
  }
}
