import { h } from "../../player/js/dom.js";
import { mountPlayer } from "../../player/js/mount.js";
import { commandLine } from "./commands.js";
import { Filters } from "./filters.js";
import { Heading } from "./heading.js";
import { Table } from "./table.js";

export function render({ model }) {
  const { command, notice } = commandLine(model);
  const root = h("div.root.desk", { role: "group", "aria-label": "Review" });
  const player = mountPlayer(model, root);
  const [filters, table, heading] = [new Filters(command), new Table(command), new Heading(command, player)];
  root.append(
    h("div.queue", {}, filters.element, ...table.parts),
    h("div.episode", {}, notice, heading.element, player.element),
  );
  bindReviewKeys(player.keys, { command, table, heading });

  const follow = (names, show) => {
    model.on(names, show);
    show();
  };
  follow("filters", () => filters.show(model.filters));
  follow(["filters", "table"], () => table.show(model.table, model.filters.choices));
  // These two can come in either order, and one episode's name must never stand over another's pictures.
  const showHeading = () => model.heading.clip === player.scene?.clip && heading.show(model.heading);
  follow(["heading", "scene"], () => queueMicrotask(showHeading));
  model.on("after_render", () => requestAnimationFrame(() => table.scrollToCurrent()));
  return root;
}

function bindReviewKeys(keys, { command, table, heading }) {
  const step = (_, which) => heading.run("step", { by: which ? 1 : -1 });
  keys.bind("Episodes", [
    [["ArrowUp", "ArrowDown"], "Previous or next episode", step, { repeats: true }],
    [["x"], "Select, for one verdict on many", (event) => table.tick(heading.state.episode, event.shiftKey)],
    [["b"], "The other episodes' usual path", () => heading.toggleUsual()],
    [["c"], "Keep beside the next ones, to compare", () => heading.toggleCompare()],
  ]);
  const judge = (_, which) => heading.judge(["keep", "drop", "unsure"][which]);
  keys.bind("Verdicts", [
    [["k", "d", "u"], "Keep, drop or unsure, and move on", judge],
    [["Backspace"], "No verdict", () => heading.judge(null)],
    [["n"], "Write a note; Enter saves it", () => heading.note.focus()],
    [
      ["i", "o"],
      "Trim: start or end at the playhead",
      (_, which) => heading.trimAt(which ? "last" : "first"),
    ],
    [["t"], "Trim the idle start and end", () => heading.run("accept_trim")],
    [["z", "Ctrl+z"], "Undo", () => command("undo"), { shown: ["z"] }],
  ]);
}
