// The row of buttons and the readout, and the findings beneath the cameras.

import { clockTime } from "./axis.js";
import { SPEEDS } from "./clock.js";
import { h, icon, iconButton, setText } from "./dom.js";

export class Controls {
  constructor(player) {
    this.player = player;
    this.play = iconButton("play", "Play", "Space", () => player.toggle());
    this.loop = iconButton("loop", "Loop", "L", () => player.toggleLoop());
    this.speed = h("select.plain", { "aria-label": "Speed", title: "Speed ([ and ])" });
    this.speed.append(...SPEEDS.map((speed) => h("option", { value: speed }, `${speed}×`)));
    this.speed.addEventListener("change", () => player.setSpeed(Number(this.speed.value)));
    this.frame = h("b");
    this.total = h("span");
    this.time = h("span.time");
    this.extras = h("div.extras");
    this.element = h(
      "div.controls",
      {},
      iconButton("back", "Previous frame", "←", () => player.step(-1)),
      this.play,
      iconButton("forward", "Next frame", "→", () => player.step(1)),
      h("div.readout", {}, "Frame ", this.frame, this.total, this.time),
      this.extras,
      this.speed,
      this.loop,
      iconButton("minus", "Zoom out", "-", () => player.zoomBy(2)),
      iconButton("plus", "Zoom in", "+", () => player.zoomBy(0.5)),
      iconButton("?", "Keys", "?", () => player.keys.toggleHelp()),
    );
  }

  showState() {
    const { playing, loop, speed } = this.player.clock;
    this.play.replaceChildren(icon(playing ? "pause" : "play"));
    this.play.setAttribute("aria-label", playing ? "Pause" : "Play");
    this.play.title = `${playing ? "Pause" : "Play"} (Space)`;
    this.loop.setAttribute("aria-pressed", Boolean(loop));
    this.speed.value = speed;
  }

  showFrame() {
    const { frame, clipInfo } = this.player;
    setText(this.frame, String(frame));
    setText(this.total, ` / ${clipInfo.frames - 1}`);
    setText(this.time, clockTime(frame / clipInfo.fps, 0.01, clipInfo.frames / clipInfo.fps));
  }
}

/** Fills `element` with a label for each finding, and the sentence of the chosen one or else the first. */
export function showFindings(element, bands, choose) {
  const chips = bands.map(({ label, severity, message, chosen }, index) =>
    h(
      `button.chip.${severity}`,
      { title: message, "aria-pressed": chosen, onclick: () => choose(index) },
      label,
    ),
  );
  const { message } = bands.find((band) => band.chosen) ?? bands[0] ?? {};
  element.replaceChildren(...chips, h("span.finding-text", { title: message }, message));
  element.hidden = !bands.length;
}
