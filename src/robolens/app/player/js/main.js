import { h } from "./dom.js";
import { mountPlayer } from "./mount.js";

export function render({ model }) {
  const root = h("div.root", { role: "group", "aria-label": "Player" });
  root.append(mountPlayer(model, root).element);
  return root;
}
