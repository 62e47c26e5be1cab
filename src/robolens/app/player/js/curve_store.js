// The curves' points. A long clip comes reduced, so finer points are fetched for the zoom and the cursor.

export class CurveStore {
  constructor(clipInfo, send) {
    this.clipInfo = clipInfo;
    this.send = send;
    this.whole = unpackPoints(clipInfo.points);
    this.fetched = { zoom: null, cursor: null };
    this.pending = false;
  }

  /** The finest points at hand that cover the frames from `first` to `last`. */
  covering(first, last) {
    const { zoom } = this.fetched;
    return zoom && zoom.first <= first && last <= zoom.last ? zoom : this.whole;
  }

  /** A curve's exact value, or NaN while that is not at hand. */
  value(curve, frame) {
    const points = this.exactAt(frame);
    return points ? points.of(curve)[frame - points.first] : Number.NaN;
  }

  /** Asks for what the window or the cursor lacks. */
  update(window, frame) {
    if (this.pending || this.whole.step === 1 || !this.clipInfo.plots.length) return;
    const { zoom } = this.fetched;
    const reach = Math.min(this.clipInfo.exactFrames, 1024) >> 2;
    if (window.zoomed && (zoom?.first !== window.first || zoom?.last !== window.last)) {
      this.ask("zoom", window.first, window.last);
    } else if (!this.exactAt(frame)) {
      this.ask("cursor", frame - reach, frame + 2 * reach);
    }
  }

  receive(answer) {
    if (answer.revision !== this.clipInfo.revision) return;
    this.pending = false;
    this.fetched[answer.use] = unpackPoints(answer);
  }

  ask(use, first, last) {
    this.pending = true;
    this.send({ kind: "curves", revision: this.clipInfo.revision, use, first, last });
  }

  exactAt(frame) {
    const holds = (points) => points?.step === 1 && points.first <= frame && frame <= points.last;
    return [this.whole, this.fetched.zoom, this.fetched.cursor].find(holds);
  }
}

function unpackPoints({ first, last, step, count, values }) {
  const all = new Float32Array(values ?? 0);
  const perStep = step === 1 ? 1 : 2;
  return {
    first,
    last,
    step,
    of: (curve) => all.subarray(curve * count, (curve + 1) * count),
    frameOf: (point) => Math.min(first + Math.floor(point / perStep) * step + (step - 1) / 2, last),
    /** The first point to draw, and the one after the last, for the frames from `from` to `to`. */
    between: (from, to) => [
      Math.max(Math.floor((from - first) / step) * perStep, 0),
      Math.min((Math.ceil((to - first) / step) + 1) * perStep, count),
    ],
  };
}
