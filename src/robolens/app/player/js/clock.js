// Playback. The clock waits for pictures rather than run on without them.

export const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const MAX_STEPS_LATE = 4;

export class Clock {
  constructor(player) {
    this.player = player;
    this.playing = false;
    this.speed = 1;
    this.loop = null; // the first and last frame to repeat
  }

  /** The frames to a step. Fast playback shows fewer frames rather than more each second. */
  get stride() {
    const maxPerSecond = this.speed > 1 ? 30 : 60;
    return Math.max(1, Math.round((this.player.clipInfo.fps * this.speed) / maxPerSecond));
  }

  /** The next `count` frames that playback will show. */
  nextFrames(count) {
    const { stride, loop } = this;
    const last = loop ? loop[1] : this.player.clipInfo.frames - 1;
    const frames = [];
    let frame = this.player.frame;
    while (frames.length < count && (loop || frame < last)) {
      const outside = loop && (frame >= last || frame < loop[0]);
      frame = outside ? loop[0] : Math.min(frame - (frame % stride) + stride, last);
      frames.push(frame);
    }
    return frames;
  }

  start() {
    this.playing = true;
    this.due = 0;
    this.time = performance.now();
    this.request = requestAnimationFrame((now) => this.tick(now));
  }

  stop() {
    this.playing = false;
    cancelAnimationFrame(this.request);
  }

  tick(now) {
    const { player } = this;
    this.request = requestAnimationFrame((next) => this.tick(next));
    this.due += (Math.max(now - this.time, 0) / 1000) * ((player.clipInfo.fps * this.speed) / this.stride);
    this.time = now;
    if (this.due < 1) return;
    // A little lateness is made up for over the next ticks, so that a hiccup drops no frame.
    const frames = this.nextFrames(this.due > MAX_STEPS_LATE ? MAX_STEPS_LATE : 1);
    if (!frames.length) return player.pause();
    const reached = frames.findLastIndex((frame) => player.canShow(frame));
    this.due = Math.min(this.due - reached - 1, reached < 0 ? 2 : MAX_STEPS_LATE);
    if (reached >= 0) player.moveTo(frames[reached]);
  }
}
