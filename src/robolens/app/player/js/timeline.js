// The time axis with its findings, and the pointer's ways of moving along it or along a plot.

import { AXIS_WIDTH, drawBands, drawTrim } from "./chart.js";
import { clearedContext, h } from "./dom.js";

const RAIL = { top: 5, height: 9 };

export class Timeline {
  constructor(player) {
    this.player = player;
    this.canvas = h("canvas");
    this.element = h("div.timeline.track", { role: "slider", "aria-label": "Timeline" }, this.canvas);
    this.element.setAttribute("aria-valuemin", 0);
    this.cursor = h("div.cursor");
    this.brush = h("div.brush", { hidden: "" });
    this.width = 0;
  }

  draw() {
    const { window, clipInfo, bands, clock } = this.player;
    const surface = clearedContext(this.canvas);
    if (!surface) return;
    const { context, width, height, colour } = surface;
    this.width = width - AXIS_WIDTH;
    const x = (frame) => AXIS_WIDTH + window.share(frame) * this.width;
    this.element.setAttribute("aria-valuemax", clipInfo.frames - 1);
    this.element.dataset.window = `${window.first}:${window.last}`;

    context.fillStyle = colour("muted");
    for (const { share, text } of window.ticks(this.width)) {
      const at = AXIS_WIDTH + share * this.width;
      context.textAlign = at > width - 20 ? "right" : "center";
      context.fillText(text, at, height - 3);
    }
    context.beginPath();
    context.rect(AXIS_WIDTH, 0, this.width, RAIL.top + RAIL.height + 3);
    context.clip();
    context.fillStyle = colour("hover");
    context.fillRect(AXIS_WIDTH, RAIL.top, this.width, RAIL.height);
    drawBands(surface, bands, x, RAIL.top, RAIL.height, 0.8);
    drawTrim(surface, clipInfo.trim, clipInfo.frames, x);
    context.fillStyle = colour("accent");
    if (clock.loop)
      context.fillRect(x(clock.loop[0]), RAIL.top + RAIL.height + 1, x(clock.loop[1]) - x(clock.loop[0]), 2);
    if (window.zoomed) {
      const scale = this.width / (clipInfo.frames - 1);
      context.fillRect(AXIS_WIDTH + window.first * scale, 0, Math.max(window.span * scale, 4), 2);
    }
    this.moveCursor();
  }

  moveCursor() {
    const share = this.player.window.share(this.player.frame);
    this.cursor.style.transform = `translateX(${Math.round(AXIS_WIDTH + share * this.width)}px)`;
    this.cursor.style.opacity = share >= 0 && share <= 1 ? 1 : 0;
    this.element.setAttribute("aria-valuenow", this.player.frame);
  }

  /** Within `area`, dragging a track scrubs, with Shift it zooms, and so does the wheel with Ctrl. */
  listen(area) {
    const onTrack = (event) => this.player.clipInfo && event.target.closest(".track");
    area.addEventListener("pointerdown", (event) => {
      if (event.button === 0 && onTrack(event)) this.drag(area, event);
    });
    const wheel = (event) => onTrack(event) && this.wheel(event);
    area.addEventListener("wheel", wheel, { passive: false });
  }

  shareAt(event) {
    return (event.clientX - this.canvas.getBoundingClientRect().left - AXIS_WIDTH) / this.width;
  }

  drag(area, down) {
    const { player, brush } = this;
    const shareAt = (event) => Math.max(0, Math.min(this.shareAt(event), 1));
    const start = shareAt(down);
    const rangeTo = (event) => [start, shareAt(event)].sort((a, b) => a - b);
    const move = (event) => {
      if (!down.shiftKey) return player.seek(player.window.frameAt(shareAt(event)));
      const [left, right] = rangeTo(event).map((share) => AXIS_WIDTH + share * this.width);
      Object.assign(brush.style, { left: `${left}px`, width: `${right - left}px` });
    };
    const listening = new AbortController();
    const end = (event) => {
      listening.abort();
      brush.hidden = true;
      player.dragging = false;
      const [first, last] = rangeTo(event).map((share) => player.window.frameAt(share));
      if (down.shiftKey && first < last) player.zoomTo(first, last);
      player.seek(player.frame, { follow: false });
    };
    area.setPointerCapture(down.pointerId);
    area.addEventListener("pointermove", move, { signal: listening.signal });
    for (const name of ["pointerup", "pointercancel"])
      area.addEventListener(name, end, { signal: listening.signal });
    brush.hidden = !down.shiftKey;
    player.dragging = true;
    move(down);
  }

  wheel(event) {
    const { player } = this;
    const { first, last, span, zoomed } = player.window;
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      player.zoomBy(event.deltaY > 0 ? 1.25 : 0.8, player.window.frameAt(this.shareAt(event)));
    } else if (zoomed && Math.abs(sideways) >= Math.abs(event.deltaY) && sideways) {
      const frames = Math.sign(sideways) * Math.ceil((Math.abs(sideways) / this.width) * span);
      player.zoomTo(first + frames, last + frames);
    } else {
      return;
    }
    event.preventDefault();
  }
}
