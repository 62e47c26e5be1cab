// What each of the player's keys does.

import { SPEEDS } from "./clock.js";
import { clamp, range } from "./dom.js";

export function bindPlayerKeys(player) {
  const { keys, clock, cameraGrid } = player;
  const sign = (which) => (which ? 1 : -1);
  const step = (event, which) => player.step(sign(which) * (event.shiftKey ? 10 : 1));
  const changeSpeed = (_, which) =>
    player.setSpeed(SPEEDS[clamp(SPEEDS.indexOf(clock.speed) + sign(which), 0, SPEEDS.length - 1)]);
  const leave = () => {
    if (!keys.help.hidden) keys.toggleHelp(false);
    else if (cameraGrid.enlarged !== null) cameraGrid.enlarge(null);
    else player.chooseFinding(null);
  };
  keys.bind("Play", [
    [[" "], "Play or pause", () => player.toggle()],
    [["ArrowLeft", "ArrowRight"], "One frame; ten with Shift", step, { repeats: true }],
    [["Home", "End"], "First or last frame", (_, which) => player.seek(which ? Infinity : 0)],
    [["[", "]"], "Slower or faster", changeSpeed],
    [
      ["f"],
      "Next finding; previous with Shift",
      (event) => player.chooseNextFinding(event.shiftKey ? -1 : 1),
    ],
    [["l"], "Loop the finding, else what is in sight", () => player.toggleLoop()],
  ]);
  const zoom = (_, which) => player.zoomBy(which ? 0.5 : 2);
  keys.bind("Look", [
    [["-", "+", "="], "Zoom in time; or Shift+drag, Ctrl+wheel", zoom, { shown: ["-", "+"], repeats: true }],
    [["0"], "Show all frames", () => player.zoomBy(Infinity)],
    [
      range(1, 9).map(String),
      "Enlarge that camera",
      (_, which) => cameraGrid.enlarge(which),
      { shown: ["1-9"] },
    ],
    [["Escape"], "Back to all cameras and joints", leave],
    [["?"], "These keys", () => keys.toggleHelp()],
  ]);
}
