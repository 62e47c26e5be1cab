// The playhead, and what follows it. Python is asked for pictures, and told only where the playhead rests.

import { TimeWindow } from "./axis.js";
import { bindPlayerKeys } from "./bindings.js";
import { Clock } from "./clock.js";
import { CurveStore } from "./curves.js";
import { clamp, h } from "./dom.js";
import { Fetcher } from "./fetcher.js";
import { FrameCache } from "./frames.js";
import { Keys } from "./keys.js";
import { Plots } from "./plots.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";
import { showFindings, Transport } from "./transport.js";

const REST_MS = 220;
const LOOP_MARGIN_SECONDS = 0.5;

export class Player {
  /** `root` holds the player and takes its keys. `signal` ends its listeners. */
  constructor(root, { send, ownsPage, signal }) {
    Object.assign(this, { send, scene: null, upcoming: null, frame: 0, chosen: null, front: null });
    Object.assign(this, { visible: false, resting: true, dragging: false });
    this.cache = new FrameCache(() => this.paint());
    this.clock = new Clock(this);
    this.fetcher = new Fetcher(this);
    this.stage = new Stage(() => this.fetcher.update());
    this.transport = new Transport(this);
    this.timeline = new Timeline(this);
    this.plots = new Plots(this);
    this.keys = new Keys(root, ownsPage, signal);
    this.findings = h("div.findings");
    const { timeline } = this;
    this.tracks = h("div.tracks", {}, timeline.element, this.plots.element, timeline.brush, timeline.cursor);
    this.element = h(
      "div.player.empty",
      {},
      this.stage.element,
      this.findings,
      this.transport.element,
      this.tracks,
    );
    timeline.listen(this.tracks);
    bindPlayerKeys(this);
    this.transport.showState();
  }

  get bands() {
    return this.scene.bands.map((band, index) => ({ ...band, chosen: index === this.chosen }));
  }

  setScene(scene) {
    const isNew = scene?.clip !== this.scene?.clip;
    if (isNew || scene?.bands.length !== this.scene?.bands.length) this.chosen = null;
    this.scene = scene;
    this.element.classList.toggle("empty", !scene);
    if (isNew) {
      this.clock.stop();
      Object.assign(this, {
        frame: 0,
        front: null,
        window: scene && new TimeWindow(scene.frames, scene.fps),
      });
      this.clock.loop = this.fetcher.gone = null;
      this.cache.keepOnly([scene?.clip, this.upcoming?.clip]);
      this.stage.setCameras(scene?.cameras ?? []);
      this.transport.showState();
    }
    if (!scene) return;
    this.curves = new CurveStore(scene, this.send);
    this.plots.setPlots(scene.plots);
    this.tracks.style.setProperty("--legend", `${scene.plots.length && this.plots.legendWidth}px`);
    this.plots.reveal();
    this.showChoice();
  }

  receive(answer) {
    if (answer.kind === "pictures") this.fetcher.receive(answer);
    if (!this.scene) return;
    if (answer.kind === "curves") this.curves.receive(answer);
    if (answer.use === "zoom") this.plots.draw();
    this.refresh();
  }

  /** Pauses at `frame`. */
  seek(frame, { follow = true } = {}) {
    if (!this.scene) return;
    if (this.clock.playing) {
      this.clock.stop();
      this.transport.showState();
    }
    this.resting = false;
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => this.rest(), REST_MS);
    this.moveTo(clamp(frame, 0, this.scene.frames - 1), follow);
  }

  step(frames) {
    this.seek(this.frame + frames);
  }

  pause() {
    this.seek(this.frame, { follow: false });
  }

  toggle() {
    if (!this.scene || this.clock.playing) return this.pause();
    this.clock.start();
    this.transport.showState();
    this.moveTo(this.frame === this.scene.frames - 1 && !this.clock.loop ? 0 : this.frame);
  }

  setSpeed(speed) {
    this.clock.speed = speed;
    this.transport.showState();
    this.fetcher.update();
  }

  toggleLoop() {
    if (!this.scene) return;
    this.clock.loop = this.clock.loop ? null : this.stretchToLoop();
    if (this.clock.loop && !this.clock.playing) this.toggle();
    this.transport.showState();
    this.timeline.draw();
  }

  /** Goes to a finding, with its joint in front. With null, none is chosen. */
  choose(index) {
    if (!this.scene) return;
    const band = this.scene.bands[index];
    this.chosen = band ? index : null;
    if (this.clock.loop) this.clock.loop = this.stretchToLoop();
    if (band?.frames && !(this.clock.loop && this.clock.playing)) this.seek(band.frames[0]);
    this.putInFront(band?.joint, band?.plot);
  }

  chooseNext(direction) {
    const count = this.scene?.bands.length;
    if (count) this.choose(((this.chosen ?? Math.min(-direction, 0)) + direction + count) % count);
  }

  putInFront(joint, plot) {
    this.front = joint ? { joint, plot } : null;
    this.plots.reveal();
    this.showChoice();
  }

  zoomTo(first, last) {
    this.window.set(first, last);
    this.curves.update(this.window, this.frame);
    this.draw();
  }

  /** Multiplies the frames in sight by `factor`, keeping the frame `pivot` where it is. */
  zoomBy(factor, pivot = this.frame) {
    if (!this.scene) return;
    const span = Math.min(this.window.span * factor, this.scene.frames);
    const first = pivot - clamp(this.window.share(pivot), 0, 1) * span;
    this.zoomTo(first, first + span);
  }

  canShow(frame) {
    return !this.scene.cameras.length || Boolean(this.cache.ready(this.scene.clip, frame));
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
    this.transport.showFrame();
    this.plots.showValues();
    if (this.clock.playing || !this.cache.get(this.scene.clip, this.frame)) return this.prepare();
    // This frame is at hand, so getting ready for the next must not hold up its paint.
    cancelAnimationFrame(this.preparing);
    this.preparing = requestAnimationFrame(() => setTimeout(() => this.prepare()));
  }

  prepare() {
    if (!this.scene) return;
    const { frame, clock } = this;
    this.fetcher.update();
    this.curves.update(this.window, frame);
    const soon = clock.playing ? clock.coming(5) : this.dragging ? [] : [frame + 1, frame - 1];
    for (const each of soon) this.canShow(each);
  }

  paint() {
    if (!this.scene?.cameras.length) return;
    const entry = this.cache.ready(this.scene.clip, this.frame);
    // While a drag outruns the pictures, each one that comes is better than none.
    const passed = !entry && this.dragging && this.cache.ready(this.scene.clip, this.fetcher.justFetched);
    if (entry || passed) this.stage.paint(entry || passed);
    this.stage.setWaiting(this.stage.painted?.frame !== this.frame);
  }

  draw() {
    if (!this.scene) return;
    const { clientWidth: width, clientHeight: height } = this.element;
    const controls = this.tracks.offsetTop - this.stage.element.offsetTop - this.stage.element.offsetHeight;
    const spare = height - controls - this.timeline.element.offsetHeight - this.plots.leastHeight;
    this.stage.arrange({ width, height, spare, alone: !this.scene.plots.length });
    this.timeline.draw();
    this.plots.draw();
  }

  showChoice() {
    showFindings(this.findings, this.bands, (index) => this.choose(index));
    this.draw();
  }

  rest() {
    if (!this.scene || this.clock.playing || this.dragging) return;
    this.resting = true;
    this.send({ kind: "rested", frame: this.frame });
    this.fetcher.update();
  }

  stretchToLoop() {
    const { bands, fps, frames } = this.scene;
    const band = bands[this.chosen] ?? (this.window.zoomed ? null : bands.find((each) => each.frames));
    if (!band?.frames) return [this.window.first, this.window.last];
    const margin = Math.round(fps * LOOP_MARGIN_SECONDS);
    return [Math.max(band.frames[0] - margin, 0), Math.min(band.frames[1] + margin, frames - 1)];
  }

  close() {
    this.clock.stop();
    this.fetcher.stop();
    clearTimeout(this.restTimer);
    this.setScene(null);
    this.cache.keepOnly([]);
  }
}
