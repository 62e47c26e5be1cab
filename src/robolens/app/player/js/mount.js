// Ties a player to its Python half, as protocol.py describes, and to the page around it.

import { Player } from "./player.js";

/** Makes a player whose keys act within `root`. The caller puts its element there. */
export function mountPlayer(model, root) {
  const view = Math.random().toString(36).slice(2); // one Python player can be shown in several places
  let cued = 0;
  const send = (message) => model.send_msg({ ...message, view, cued });
  const ending = new AbortController();
  const { signal } = ending;
  const player = new Player(root, { send, ownsPage: model.owns_page, signal });

  const takeCue = () => {
    const { cue } = model;
    if (!player.scene || cue.clip !== player.scene.clip || cue.serial === cued) return;
    cued = cue.serial;
    if (cue.view === view) return; // only the echo of where it came to rest here
    player.seek(cue.frame);
    if (cue.band != null) player.choose(cue.band);
    else if (cue.front) player.putInFront(cue.front[1], cue.front[0]);
  };
  const takeScene = () => {
    const scene = model.scene.clip ? model.scene : null;
    if (scene?.revision === player.scene?.revision) return takeCue();
    player.setScene(scene);
    takeCue();
    if (scene) player.refresh();
  };
  const takeUpcoming = () => {
    player.upcoming = model.upcoming.clip ? model.upcoming : null;
    player.fetcher.update();
  };
  // A scene and its cue come as two changes. Waiting for both saves fetching a frame that isn't wanted.
  model.on(["scene", "cue"], () => queueMicrotask(takeScene));
  model.on("upcoming", () => queueMicrotask(takeUpcoming));
  model.on("msg:custom", (answer) => answer.view === view && !signal.aborted && player.receive(answer));

  const resizes = new ResizeObserver(() => {
    const visible = player.element.clientWidth > 0;
    if (visible !== player.visible) player.keys.setVisible(visible);
    player.visible = visible;
    if (!visible && player.clock.playing) player.pause();
    // Arranging the stage resizes the plots, which an observer must not do from within itself.
    requestAnimationFrame(() => {
      player.draw();
      player.fetcher.update();
    });
  });
  resizes.observe(player.element);
  resizes.observe(player.plots.element);
  const themes = new MutationObserver(() => player.draw());
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-name", "data-vscode-theme-name"] });
  window.addEventListener("rl-theme", () => player.draw(), { signal });
  model.on("remove", () => {
    ending.abort();
    resizes.disconnect();
    themes.disconnect();
    player.close();
  });

  takeScene();
  takeUpcoming();
  return player;
}
