import { h } from "../../../player/js/dom.js";
import { mountPlayer } from "../../../player/js/mount.js";
import { Actions } from "./actions.js";
import { commandLine } from "./commands.js";
import { Filters } from "./filters.js";
import { Heading } from "./heading.js";
import { Marking } from "./marking.js";
import { Notices } from "./notices.js";
import { Table } from "./table.js";

export function render({ model }) {
  const { command, notice } = commandLine(model);
  const root = h("div.root.desk", { role: "group", "aria-label": "Review" });
  const player = mountPlayer(model, root);
  const notices = new Notices();
  const onChange = () => {
    root.classList.toggle("ahead", actions.isAhead);
    heading.showNote();
  };
  const actions = new Actions({ model, command, notices, isShown: () => marking.isShown, onChange });
  const [filters, table] = [new Filters(actions), new Table(actions)];
  const marking = new Marking({ model, actions, player, table });
  const heading = new Heading(actions, marking, player);
  root.append(
    h("div.queue", {}, filters.element, ...table.parts),
    h("div.episode", {}, notice, heading.element, ...notices.parts, player.element),
  );
  bindReviewKeys(player.keys, { actions, table, heading, marking });

  const follow = (names, show) => {
    model.on(names, show);
    show();
  };
  follow("filters", () => filters.show(model.filters));
  follow(["filters", "table"], () => table.show(model.table, model.filters.choices));
  // These can come in any order, and one episode's name must never stand over another's pictures.
  const catchUp = () => {
    if (model.heading.clip === player.scene?.clip && model.heading !== marking.shown) {
      marking.see(model.heading);
      heading.show(model.heading);
    }
    actions.receive();
  };
  follow(["heading", "scene", "table"], () => queueMicrotask(catchUp));
  model.on("after_render", () => requestAnimationFrame(() => table.scrollToCurrent()));

  const warn = (event) => actions.waiting.some((action) => action.writes) && event.preventDefault();
  window.addEventListener("beforeunload", warn);
  model.on("remove", () => {
    window.removeEventListener("beforeunload", warn);
    actions.cancel();
  });
  return root;
}

function bindReviewKeys(keys, { actions, table, heading, marking }) {
  // The player's own keys wait their turn too, or they would act on the episode just left.
  const ready = () => marking.isShown;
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
    const meant = actions.isAhead || !marking.hasEpisode ? null : marking.shown.episode;
    const run = () => table.tickCommand(meant ?? marking.shown.episode, shiftKey)();
    actions.add({ label: "Select", run, ready: () => meant !== null || marking.isShown });
  };
  keys.bind("Episodes", [
    [["ArrowUp", "ArrowDown"], "Previous or next episode", step, { repeats: true }],
    [["x"], "Select, for one verdict on many", select],
    [["b"], "The other episodes' usual path", () => heading.toggleUsual()],
    [["c"], "Keep beside the next ones, to compare", () => heading.toggleCompare()],
  ]);
  const judge = (_, which) => marking.judge(["keep", "drop", "unsure"][which]);
  const trim = (_, which) => marking.trimAt(which ? "last" : "first");
  keys.bind("Verdicts", [
    [["k", "d", "u"], "Keep, drop or unsure, and move on", judge],
    [["Backspace"], "No verdict", () => marking.judge(null)],
    [["n"], "Write a note; Enter saves it", () => heading.note.focus()],
    [["i", "o"], "Trim: start or end at the playhead", trim],
    [["t"], "Trim the idle start and end", () => marking.trimIdle()],
    [["z", "Ctrl+z"], "Undo", () => marking.undo(), { shown: ["z"] }],
    [["Enter"], "", () => actions.notices.accept(), { when: () => actions.asking }],
    [["Escape"], "", () => actions.cancel(), { when: () => actions.asking || actions.waiting.length }],
  ]);
}
