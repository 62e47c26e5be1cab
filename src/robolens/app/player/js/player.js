// The playhead and the parts that follow it. Python hears of the playhead only when it stops.

import { TimeWindow } from "./axis.js";
import { bindPlayerKeys } from "./bindings.js";
import { CameraGrid } from "./camera_grid.js";
import { Clock } from "./clock.js";
import { Controls, showFindings } from "./controls.js";
import { CurveStore } from "./curve_store.js";
import { clamp, h } from "./dom.js";
import { PictureFetcher } from "./fetcher.js";
import { FrameCache } from "./frame_cache.js";
import { Keys } from "./keys.js";
import { Plots } from "./plots.js";
import { Timeline } from "./timeline.js";

const SETTLE_MS = 220;
const LOOP_MARGIN_SECONDS = 0.5;

export class Player {
  /** `root` holds the player and takes its keys. `signal` ends its listeners. */
  constructor(root, { send, ownsPage, signal }) {
    Object.assign(this, { send, clipInfo: null, nextClip: null, frame: 0, chosen: null, front: null });
    Object.assign(this, { visible: false, isSettled: true, dragging: false });
    this.cache = new FrameCache(() => this.paint());
    this.clock = new Clock(this);
    this.fetcher = new PictureFetcher(this);
    this.cameraGrid = new CameraGrid(() => this.fetcher.update());
    this.controls = new Controls(this);
    this.timeline = new Timeline(this);
    this.plots = new Plots(this);
    this.keys = new Keys(root, ownsPage, signal);
    this.findings = h("div.findings");
    const { timeline } = this;
    this.tracks = h("div.tracks", {}, timeline.element, this.plots.element, timeline.brush, timeline.cursor);
    this.element = h(
      "div.player.empty",
      {},
      this.cameraGrid.element,
      this.findings,
      this.controls.element,
      this.tracks,
    );
    timeline.listen(this.tracks);
    bindPlayerKeys(this);
    this.controls.showState();
  }

  get bands() {
    return this.clipInfo.bands.map((band, index) => ({ ...band, chosen: index === this.chosen }));
  }

  setClipInfo(clipInfo) {
    const isNew = clipInfo?.clip !== this.clipInfo?.clip;
    if (isNew || clipInfo?.bands.length !== this.clipInfo?.bands.length) this.chosen = null;
    this.clipInfo = clipInfo;
    this.element.classList.toggle("empty", !clipInfo);
    if (isNew) {
      this.clock.stop();
      Object.assign(this, {
        frame: 0,
        front: null,
        window: clipInfo && new TimeWindow(clipInfo.frames, clipInfo.fps),
      });
      this.clock.loop = this.fetcher.gone = null;
      this.cache.keepOnly([clipInfo?.clip, this.nextClip?.clip]);
      this.cameraGrid.setCameras(clipInfo?.cameras ?? []);
      this.controls.showState();
    }
    if (!clipInfo) return;
    this.cameraGrid.setBands(clipInfo.bands);
    this.curves = new CurveStore(clipInfo, this.send);
    this.plots.setPlots(clipInfo.plots);
    this.tracks.style.setProperty("--legend", `${clipInfo.plots.length && this.plots.legendWidth}px`);
    this.plots.scrollToHighlighted();
    this.showChosenFinding();
  }

  receive(answer) {
    if (answer.kind === "pictures") this.fetcher.receive(answer);
    if (!this.clipInfo) return;
    if (answer.kind === "curves") this.curves.receive(answer);
    if (answer.use === "zoom") this.plots.draw();
    this.refresh();
  }

  /** Pauses at `frame`. */
  seek(frame, { follow = true } = {}) {
    if (!this.clipInfo) return;
    if (this.clock.playing) {
      this.clock.stop();
      this.controls.showState();
    }
    this.isSettled = false;
    clearTimeout(this.settleTimer);
    this.settleTimer = setTimeout(() => this.settle(), SETTLE_MS);
    this.moveTo(clamp(frame, 0, this.clipInfo.frames - 1), follow);
  }

  step(frames) {
    this.seek(this.frame + frames);
  }

  pause() {
    this.seek(this.frame, { follow: false });
  }

  toggle() {
    if (!this.clipInfo || this.clock.playing) return this.pause();
    this.clock.start();
    this.controls.showState();
    this.moveTo(this.frame === this.clipInfo.frames - 1 && !this.clock.loop ? 0 : this.frame);
  }

  setSpeed(speed) {
    this.clock.speed = speed;
    this.controls.showState();
    this.fetcher.update();
  }

  toggleLoop() {
    if (!this.clipInfo) return;
    this.clock.loop = this.clock.loop ? null : this.rangeToLoop();
    if (this.clock.loop && !this.clock.playing) this.toggle();
    this.controls.showState();
    this.timeline.draw();
  }

  /** Goes to a finding, with its joint highlighted. With null, none is chosen. */
  chooseFinding(index) {
    if (!this.clipInfo) return;
    const band = this.clipInfo.bands[index];
    this.chosen = band ? index : null;
    if (this.clock.loop) this.clock.loop = this.rangeToLoop();
    if (band?.frames && !(this.clock.loop && this.clock.playing)) this.seek(band.frames[0]);
    this.highlightJoint(band?.joint, band?.plot);
  }

  chooseNextFinding(direction) {
    const count = this.clipInfo?.bands.length;
    if (count) this.chooseFinding(((this.chosen ?? Math.min(-direction, 0)) + direction + count) % count);
  }

  highlightJoint(joint, plot) {
    this.front = joint ? { joint, plot } : null;
    this.plots.scrollToHighlighted();
    this.showChosenFinding();
  }

  zoomTo(first, last) {
    this.window.set(first, last);
    this.curves.update(this.window, this.frame);
    this.draw();
  }

  /** Multiplies the frames in sight by `factor`, keeping the frame `pivot` where it is. */
  zoomBy(factor, pivot = this.frame) {
    if (!this.clipInfo) return;
    const span = Math.min(this.window.span * factor, this.clipInfo.frames);
    const first = pivot - clamp(this.window.share(pivot), 0, 1) * span;
    this.zoomTo(first, first + span);
  }

  canShow(frame) {
    return !this.clipInfo.cameras.length || Boolean(this.cache.ready(this.clipInfo.clip, frame));
  }

  moveTo(frame, follow = true) {
    this.frame = frame;
    const { first, last, span } = this.window;
    if (follow && (frame < first || frame > last)) {
      const start = frame - span * (this.clock.playing ? 0.05 : 0.5);
      this.zoomTo(start, start + span);
    }
    this.refresh();
  }

  refresh() {
    this.paint();
    this.timeline.moveCursor();
    this.controls.showFrame();
    this.plots.showValues();
    if (this.clock.playing || !this.cache.get(this.clipInfo.clip, this.frame)) return this.prepare();
    // This frame is at hand, so getting ready for the next must not hold up its paint.
    cancelAnimationFrame(this.preparing);
    this.preparing = requestAnimationFrame(() => setTimeout(() => this.prepare()));
  }

  prepare() {
    if (!this.clipInfo) return;
    const { frame, clock } = this;
    this.fetcher.update();
    this.curves.update(this.window, frame);
    const soon = clock.playing ? clock.nextFrames(5) : this.dragging ? [] : [frame + 1, frame - 1];
    for (const each of soon) this.canShow(each);
  }

  paint() {
    if (!this.clipInfo?.cameras.length) return;
    const entry = this.cache.ready(this.clipInfo.clip, this.frame);
    // While a drag outruns the pictures, each one that comes is better than none.
    const passed = !entry && this.dragging && this.cache.ready(this.clipInfo.clip, this.fetcher.justFetched);
    if (entry || passed) this.cameraGrid.paint(entry || passed);
    this.cameraGrid.setWaiting(this.cameraGrid.painted?.frame !== this.frame);
  }

  draw() {
    if (!this.clipInfo) return;
    const { clientWidth: width, clientHeight: height } = this.element;
    const controlsHeight =
      this.tracks.offsetTop - this.cameraGrid.element.offsetTop - this.cameraGrid.element.offsetHeight;
    const spare = height - controlsHeight - this.timeline.element.offsetHeight - this.plots.minHeight;
    this.cameraGrid.arrange({ width, height, spare, alone: !this.clipInfo.plots.length });
    this.timeline.draw();
    this.plots.draw();
  }

  showChosenFinding() {
    showFindings(this.findings, this.bands, (index) => this.chooseFinding(index));
    this.draw();
  }

  settle() {
    if (!this.clipInfo || this.clock.playing || this.dragging) return;
    this.isSettled = true;
    this.send({ kind: "paused", frame: this.frame });
    this.fetcher.update();
  }

  rangeToLoop() {
    const { bands, fps, frames } = this.clipInfo;
    const band = bands[this.chosen] ?? (this.window.zoomed ? null : bands.find((each) => each.frames));
    if (!band?.frames) return [this.window.first, this.window.last];
    const margin = Math.round(fps * LOOP_MARGIN_SECONDS);
    return [Math.max(band.frames[0] - margin, 0), Math.min(band.frames[1] + margin, frames - 1)];
  }

  close() {
    this.clock.stop();
    this.fetcher.stop();
    clearTimeout(this.settleTimer);
    this.setClipInfo(null);
    this.cache.keepOnly([]);
  }
}
