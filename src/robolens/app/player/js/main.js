// Connects a player to its Python half, as protocol.py describes, and to the page around it.

import { h } from "./dom.js";
import { Player } from "./player.js";

/** A component that holds this one gets the player from its element: as `player`, with the event `rl-player`. */
export function render({ model, view: { el: host } }) {
  const root = h("div.root", { role: "group", "aria-label": "Player" });
  const view = Math.random().toString(36).slice(2); // one Python player can be shown in several places
  let seekSerial = 0;
  const send = (message) => model.send_msg({ ...message, view, seekSerial });
  const ending = new AbortController();
  const { signal } = ending;
  const player = new Player(root, { send, ownsPage: model.owns_page, signal });

  const applySeek = () => {
    const { seek } = model;
    if (!player.clipInfo || seek.clip !== player.clipInfo.clip || seek.serial === seekSerial) return;
    seekSerial = seek.serial;
    if (seek.view === view) return; // Python only repeats where this player paused
    player.seek(seek.frame);
    if (seek.band != null) player.chooseFinding(seek.band);
    else if (seek.front) player.highlightJoint(seek.front[1], seek.front[0]);
  };
  const applyClipInfo = () => {
    const clipInfo = model.clip_info.clip ? model.clip_info : null;
    if (clipInfo?.revision === player.clipInfo?.revision) return applySeek();
    player.setClipInfo(clipInfo);
    applySeek();
    if (clipInfo) player.refresh();
    player.onClipChanged?.();
  };
  const applyNextClip = () => {
    player.nextClip = model.next_clip.clip ? model.next_clip : null;
    player.fetcher.update();
  };
  // A clip and its seek come as two changes. Waiting for both saves fetching a frame that isn't wanted.
  model.on(["clip_info", "seek"], () => queueMicrotask(applyClipInfo));
  model.on("next_clip", () => queueMicrotask(applyNextClip));
  model.on("msg:custom", (answer) => answer.view === view && !signal.aborted && player.receive(answer));

  const resizes = new ResizeObserver(() => {
    const visible = player.element.clientWidth > 0;
    if (visible !== player.visible) player.keys.setVisible(visible);
    player.visible = visible;
    if (!visible && player.clock.playing) player.pause();
    // Arranging the cameras resizes the plots, which an observer must not do from within itself.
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

  applyClipInfo();
  applyNextClip();
  root.append(player.element);
  host.player = player;
  host.dispatchEvent(new Event("rl-player"));
  return root;
}
