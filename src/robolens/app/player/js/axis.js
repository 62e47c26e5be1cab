// Axis ticks, number formats, and the range of frames that is shown.

import { clamp, range } from "./dom.js";

/** At most about `most` round values from `low` to `high`, and their spacing. */
export function ticks(low, high, most) {
  const rough = (high - low) / Math.max(most, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  if (!(step > 0 && Number.isFinite(step))) return { step: 1, values: [] };
  const values = range(Math.ceil(low / step), Math.floor(high / step)).map((count) => count * step);
  return values.length < 2 && most < 6 ? ticks(low, high, most + 1) : { step, values };
}

/** `value` with enough digits to tell apart values that lie `resolution` apart. */
export function formatNumber(value, resolution) {
  if (!Number.isFinite(value)) return "–";
  const decimals = clamp(-Math.floor(Math.log10(resolution) + 1e-9), 0, 20);
  const long = Math.abs(value) >= 1e6 || decimals > 5;
  const text = long && value !== 0 ? value.toExponential(1) : value.toFixed(Math.min(decimals, 5));
  return Number(text) === 0 ? text.replace("-", "") : text.replace("-", "−");
}

/** Seconds as in "4.5 s", or as in "12:04" within a clip of `duration` past two minutes. */
export function clockTime(seconds, resolution, duration) {
  if (duration <= 120) return `${formatNumber(seconds, resolution)} s`;
  const rest = formatNumber(seconds % 60, Math.min(resolution, 1));
  return `${Math.floor(seconds / 60)}:${Number(rest) < 10 ? "0" : ""}${rest}`;
}

/** The frames in sight, which the timeline and all plots share. */
export class TimeWindow {
  constructor(frames, fps) {
    this.frames = frames;
    this.fps = fps;
    this.set(0, frames - 1);
  }

  get span() {
    return Math.max(this.last - this.first, 1);
  }

  get zoomed() {
    return this.span < this.frames - 1;
  }

  set(first, last) {
    const span = Math.min(Math.max(Math.round(last - first), 8), this.frames - 1);
    this.first = clamp(Math.round(first), 0, this.frames - 1 - span);
    this.last = this.first + span;
  }

  /** Where `frame` lies, from 0 at the left edge to 1 at the right. */
  share(frame) {
    return (frame - this.first) / this.span;
  }

  frameAt(share) {
    return clamp(Math.round(this.first + share * this.span), 0, this.frames - 1);
  }

  /** Round times in sight, for an axis `width` pixels wide. */
  ticks(width) {
    const unit = this.span / this.fps > 240 ? 60 : 1;
    const [first, last] = [this.first, this.last].map((frame) => frame / this.fps / unit);
    const { step, values } = ticks(first, last, width / 64);
    return values.map((value) => ({
      share: this.share(value * unit * this.fps),
      text: clockTime(value * unit, step * unit, this.frames / this.fps),
    }));
  }
}
