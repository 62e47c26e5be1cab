import { h } from "../../../player/js/dom.js";
import { Keys } from "../../../player/js/keys.js";
import { ActionQueue } from "../../review/js/action_queue.js";
import { Filters } from "../../review/js/filters.js";
import { Notices } from "../../review/js/notices.js";
import { TaskEditor } from "../../review/js/task_editor.js";
import { Grid } from "./grid.js";
import { Pictures } from "./pictures.js";
import { TileActions } from "./tile_actions.js";
import { Toolbar } from "./toolbar.js";

export function render({ model }) {
  const root = h("div.root.gallery", { role: "group", "aria-label": "Gallery" });
  const ending = new AbortController();
  const { signal } = ending;
  const notices = new Notices();
  const actions = new ActionQueue({ model, notices, isShown: () => true, onChange: () => {} });
  const pictures = new Pictures(model, () => grid.paint());
  const taskEditor = new TaskEditor(actions, () => keys.focus());
  const tileActions = new TileActions(model, actions, taskEditor);
  const toolbar = new Toolbar(tileActions, () => keys.toggleHelp());
  const grid = new Grid(model, pictures, tileActions, () => toolbar.show(model.table, grid.current));
  tileActions.grid = grid;
  const filters = new Filters(actions, model.get_child("controls"));
  const floating = h("div.floating", {}, taskEditor.element, ...notices.parts);
  const body = h("div.wall", {}, grid.element, floating);
  root.append(filters.element, body, toolbar.element);
  const keys = new Keys(root, model.owns_page, signal);
  bindGalleryKeys(keys, grid, tileActions, actions);

  const update = () => {
    filters.show(model.table);
    body.hidden = toolbar.element.hidden = !model.table.showsTiles;
    keys.isOff = !model.table.showsTiles;
    grid.show(model.table);
    actions.receive();
  };
  model.on("table", update);
  model.on("msg:custom", (answer) => !signal.aborted && pictures.receive(answer));
  let isVisible = false;
  const resizes = new ResizeObserver(() => {
    if (isVisible !== root.clientWidth > 0) keys.setVisible(!isVisible);
    isVisible = root.clientWidth > 0;
    requestAnimationFrame(() => grid.layOut());
  });
  resizes.observe(root);
  resizes.observe(grid.element);
  const warn = (event) => actions.pending.some((each) => each.writes) && event.preventDefault();
  window.addEventListener("beforeunload", warn, { signal });
  model.on("remove", () => {
    ending.abort();
    resizes.disconnect();
    pictures.clear();
    actions.cancel();
  });
  update();
  return root;
}

function bindGalleryKeys(keys, grid, tiles, actions) {
  const move = (_, which) => grid.moveBy([-1, 1, -grid.columns, grid.columns][which]);
  const page = (_, which) => grid.moveBy([-grid.screenful, grid.screenful, -Infinity, Infinity][which]);
  keys.bind("Episodes", [
    [["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"], "Move", move, { repeats: true }],
    [["PageUp", "PageDown", "Home", "End"], "", page, { repeats: true }],
    [["Enter"], "Open in the player", () => tiles.play(grid.current)],
    [["m"], "More like this one", () => tiles.sortByLikeness(grid.current)],
    [["x"], "Select, for one verdict on many", (event) => tiles.select(grid.current, event.shiftKey)],
    [["Ctrl+a"], "", () => tiles.selectAll(true)],
    [["Escape"], "Select none", () => (keys.help.hidden ? tiles.selectAll(false) : keys.toggleHelp(false))],
    [["?"], "", () => keys.toggleHelp()],
  ]);
  keys.bind("Verdicts", [
    [
      ["k", "d", "u"],
      "Keep, drop or unsure",
      (_, which) => tiles.setVerdict(["keep", "drop", "unsure"][which]),
    ],
    [["Backspace"], "No verdict", () => tiles.setVerdict(null)],
    [["e"], "Edit the task text", () => tiles.editTask()],
    [["t"], "Accept the suggested trim", () => tiles.acceptTrim()],
    [["z", "Ctrl+z"], "Undo", () => tiles.undo(), { shown: ["z"] }],
    [["Enter"], "", () => actions.notices.accept(), { when: () => actions.asking }],
    [["Escape"], "", () => actions.cancel(), { when: () => actions.asking || actions.waiting.length }],
  ]);
}
