import { h } from "../../../player/js/dom.js";
import { ActionQueue } from "./action_queue.js";
import { Filters } from "./filters.js";
import { Heading } from "./heading.js";
import { MarkActions } from "./mark_actions.js";
import { Notices } from "./notices.js";
import { Table } from "./table.js";
import { TaskEditor } from "./task_editor.js";

export function render({ model }) {
  const [host, controls] = [model.get_child("player"), model.get_child("filters")];
  const [queue, episode] = [h("div.queue", {}, controls), h("div.episode", {}, host)];
  const root = h("div.root.review", { role: "group", "aria-label": "Review" }, queue, episode);
  let update = () => {};
  // Panel renders the player after this.
  const attach = () => {
    update = build(model, host.player, { root, queue, host, controls });
  };
  host.addEventListener("rl-player", attach, { once: true });
  model.on(["heading", "table"], () => update());
  return root;
}

/** Puts the table and the heading around the player. Returns the function that shows Python's state. */
function build(model, player, { root, queue, host, controls }) {
  const notices = new Notices();
  const onChange = () => {
    root.classList.toggle("leaving", actions.isAhead);
    heading.showNote();
  };
  const actions = new ActionQueue({ model, notices, isShown: () => marks.isShown, onChange });
  const [filters, table] = [new Filters(actions, controls), new Table(actions)];
  const taskEditor = new TaskEditor(actions, () => player.keys.focus());
  const marks = new MarkActions({ model, actions, player, table, taskEditor });
  const heading = new Heading(actions, marks, player);
  queue.append(filters.element, ...table.parts);
  host.before(heading.element, taskEditor.element, ...notices.parts);
  player.keys.listenOn(root);
  bindReviewKeys(player.keys, { actions, table, heading, marks });

  // These can come in any order, and one episode's name must never stand over another's pictures.
  const showHeading = () => {
    if (model.heading.clip === player.clipInfo?.clip && model.heading !== marks.shown) {
      marks.recordShown(model.heading);
      heading.show(model.heading);
    }
    actions.receive();
  };
  const update = () => {
    filters.show(model.table);
    if (model.table !== table.table) table.show(model.table);
    queueMicrotask(showHeading);
  };
  player.onClipChanged = update;
  update();
  requestAnimationFrame(() => table.scrollToCurrent());

  const warn = (event) =>
    (heading.hasNoteToLose || actions.waiting.some((each) => each.writes)) && event.preventDefault();
  window.addEventListener("beforeunload", warn);
  tellOfUnconfirmed(actions, notices);
  model.on("remove", () => {
    window.removeEventListener("beforeunload", warn);
    actions.cancel();
  });
  return update;
}

/** After a reload, names the verdicts and trims to which the server had not replied. */
function tellOfUnconfirmed(actions, notices) {
  const key = "robolens unconfirmed";
  const labels = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  sessionStorage.removeItem(key);
  notices.refuse(labels, "The server had not confirmed it when the page was loaded again.");
  window.addEventListener("pagehide", () => {
    const writes = actions.pending.filter((action) => action.writes);
    if (writes.length) sessionStorage.setItem(key, JSON.stringify(writes.map(({ label }) => ({ label }))));
  });
}

function bindReviewKeys(keys, { actions, table, heading, marks }) {
  // The player's own keys wait in the queue too, or they would act on the episode just left.
  const ready = () => marks.isShown;
  for (const binding of keys.bindings.filter(({ keys }) => !keys.includes("Escape") && !keys.includes("?"))) {
    const { run } = binding;
    binding.run = (event, which) => {
      if (!actions.isAhead) run(event, which);
      else if (!event.repeat) actions.add({ isPlayerKey: true, ready, run: () => void run(event, which) });
    };
  }
  // A key that is held down must not go on acting after it is released.
  const step = (event, which) => (event.repeat && actions.waiting.length) || heading.step(which ? 1 : -1);
  const select = ({ shiftKey }) => {
    const intended = actions.isAhead || !marks.hasEpisode ? null : marks.shown.episode;
    const run = () => table.selectCommand(intended ?? marks.shown.episode, shiftKey)();
    actions.add({ label: "Select", run, ready: () => intended !== null || marks.isShown });
  };
  keys.bind("Episodes", [
    [["ArrowUp", "ArrowDown"], "Previous or next episode", step, { repeats: true }],
    [["x"], "Select, for one verdict on many", select],
    [["b"], "The other episodes' usual path", () => heading.toggleUsual()],
    [["c"], "Keep beside the next ones, to compare", () => heading.toggleCompare()],
  ]);
  const setVerdict = (_, which) => marks.setVerdict(["keep", "drop", "unsure"][which]);
  const trim = (_, which) => marks.trimAt(which ? "last" : "first");
  keys.bind("Verdicts", [
    [["k", "d", "u"], "Keep, drop or unsure, and move on", setVerdict],
    [["Backspace"], "No verdict", () => marks.setVerdict(null)],
    [["n"], "Write a note; Enter saves it", () => heading.note.focus()],
    [["e"], "Edit the task text", () => marks.editTask()],
    [["i", "o"], "Trim: start or end at the playhead", trim],
    [["t"], "Accept the suggested trim", () => marks.trimIdle()],
    [["z", "Ctrl+z"], "Undo", () => marks.undo(), { shown: ["z"] }],
    [["Enter"], "", () => actions.notices.accept(), { when: () => actions.asking }],
    [["Escape"], "", () => actions.cancel(), { when: () => actions.asking || actions.waiting.length }],
  ]);
}
