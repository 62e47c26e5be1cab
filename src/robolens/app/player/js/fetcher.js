// Decides which pictures to ask Python for. One request is in flight, and only an urgent one replaces it.

import { range } from "./dom.js";

// A range is refilled to its far end once a frame is missing before its near end.
const AHEAD = { near: 12, far: 30 };
const BEHIND = { near: 10, far: 24 };
const PLAYING = { near: 36, far: 48 };
const NEXT_CLIP_FRAMES = 12;
const BATCH_SECONDS = 0.12;
const TIMEOUT_MS = 10_000;

export class PictureFetcher {
  constructor(player) {
    this.player = player;
    this.serial = 0;
    this.pending = null;
    this.gone = null;
    this.justFetched = null;
  }

  /** Asks for whatever is most needed now. */
  update() {
    const { clipInfo, cache, frame, cameraGrid, visible } = this.player;
    if (!clipInfo || !visible || !cameraGrid.sizes.length) return; // there are no cameras, or none is laid out yet
    if (this.pending) {
      const { clip, frames, urgent } = this.pending;
      const isStillNeeded = clip === clipInfo.clip && (urgent || frames.includes(frame));
      if (isStillNeeded || cache.get(clipInfo.clip, frame)) return;
    }
    const request = this.plan();
    if (!request || request.clip === this.gone) return;
    this.pending = { kind: "pictures", serial: ++this.serial, seconds: BATCH_SECONDS, ...request };
    this.player.send(this.pending);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.retry(), TIMEOUT_MS);
  }

  receive(answer) {
    if (answer.serial === this.serial) {
      this.justFetched = this.pending?.urgent ? this.pending.frames[0] : null;
      this.stop();
    }
    if (answer.gone) this.gone = answer.clip;
    else this.player.cache.add(answer);
  }

  stop() {
    clearTimeout(this.timer);
    this.pending = null;
  }

  retry() {
    this.stop();
    this.update();
  }

  plan() {
    const { clipInfo, cache, clock, frame, isSettled, dragging, nextClip } = this.player;
    const sizes = this.player.cameraGrid.sizes;
    const missing = (frames, clip = clipInfo.clip) =>
      frames.filter((at) => !fits(cache.get(clip, at), sizes));
    const ask = (frames, more) => ({ clip: clipInfo.clip, frames, sizes, ...more });
    const entry = cache.get(clipInfo.clip, frame);
    if (!entry) return ask([frame], { urgent: true });
    if (dragging) return null;

    if (clock.playing) {
      const coming = clock.nextFrames(PLAYING.far);
      const starved = missing(coming.slice(0, 4)).length > 0;
      const seconds = starved ? BATCH_SECONDS / 2 : BATCH_SECONDS;
      return missing(coming.slice(0, PLAYING.near)).length ? ask(missing(coming), { seconds }) : null;
    }
    // A frame that has only just come is still in the decoder, so having it in full costs no seek.
    if (entry.sizes && (isSettled || frame === this.justFetched)) return ask([frame], { sizes: null });
    const ahead = (count) => missing(range(frame + 1, Math.min(frame + count, clipInfo.frames - 1)));
    const behind = (count) => missing(range(Math.max(frame - count, 0), frame - 1));
    if (ahead(AHEAD.near).length) return ask(ahead(AHEAD.far));
    if (behind(BEHIND.near).length) return ask(behind(BEHIND.far));
    if (!isSettled || nextClip?.cameras !== sizes.length) return null;
    const opening = missing(range(0, Math.min(NEXT_CLIP_FRAMES, nextClip.frames) - 1), nextClip.clip);
    return opening.length ? ask(opening, { clip: nextClip.clip }) : null;
  }
}

function fits(entry, sizes) {
  return entry && (!entry.sizes || sizes.every(([width], camera) => entry.sizes[camera][0] >= width));
}
