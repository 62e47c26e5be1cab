import { h } from "../../../player/js/dom.js";
import { mountPlayer } from "../../../player/js/mount.js";
import { ActionQueue } from "./action_queue.js";
import { connect } from "./connection.js";
import { Filters } from "./filters.js";
import { Heading } from "./heading.js";
import { MarkActions } from "./mark_actions.js";
import { Notices } from "./notices.js";
import { Table } from "./table.js";

export function render({ model }) {
  const { command, ping, notice } = connect(model);
  const root = h("div.root.review", { role: "group", "aria-label": "Review" });
  const player = mountPlayer(model, root);
  const notices = new Notices();
  const onChange = () => {
    root.classList.toggle("leaving", actions.isAhead);
    heading.showNote();
  };
  const isShown = () => marks.isShown;
  const actions = new ActionQueue({ model, command, ping, notices, isShown, onChange });
  const [filters, table] = [new Filters(actions), new Table(actions)];
  const marks = new MarkActions({ model, actions, player, table });
  const heading = new Heading(actions, marks, player);
  root.append(
    h("div.queue", {}, filters.element, ...table.parts),
    h("div.episode", {}, notice, heading.element, ...notices.parts, player.element),
  );
  bindReviewKeys(player.keys, { actions, table, heading, marks });

  const onChanged = (names, show) => {
    model.on(names, show);
    show();
  };
  onChanged("filters", () => filters.show(model.filters));
  onChanged(["filters", "table"], () => table.show(model.table, model.filters.options));
  // These can come in any order, and one episode's name must never stand over another's pictures.
  const showHeading = () => {
    if (model.heading.clip === player.clipInfo?.clip && model.heading !== marks.shown) {
      marks.recordShown(model.heading);
      heading.show(model.heading);
    }
    actions.receive();
  };
  onChanged(["heading", "clip_info", "table"], () => queueMicrotask(showHeading));
  model.on("after_render", () => requestAnimationFrame(() => table.scrollToCurrent()));

  const warn = (event) => actions.waiting.some((action) => action.writes) && event.preventDefault();
  window.addEventListener("beforeunload", warn);
  model.on("remove", () => {
    window.removeEventListener("beforeunload", warn);
    actions.cancel();
  });
  return root;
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
    [["i", "o"], "Trim: start or end at the playhead", trim],
    [["t"], "Trim the idle start and end", () => marks.trimIdle()],
    [["z", "Ctrl+z"], "Undo", () => marks.undo(), { shown: ["z"] }],
    [["Enter"], "", () => actions.notices.accept(), { when: () => actions.asking }],
    [["Escape"], "", () => actions.cancel(), { when: () => actions.asking || actions.waiting.length }],
  ]);
}
