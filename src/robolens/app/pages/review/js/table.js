// One page of the queue. Python sorts, filters and pages; a row is only ever known by its episode's id.

import { h, icon, iconButton } from "../../../player/js/dom.js";
import { aboutRow, extrasOf } from "./row_text.js";

const VERDICTS = ["keep", "drop", "unsure"];
const SUCCESS = "Success, as the dataset records it";
const PUBLISHED = "The publisher's verdict. It counts only once you adopt it.";

export class Table {
  constructor(actions) {
    this.actions = actions;
    this.seen = new Map(); // the verdict that each row showed when it was selected
    this.head = h("div.row.head", { role: "row" });
    this.body = h("div.rows", { role: "rowgroup" });
    this.foot = h("div.foot");
    this.goTo = h("input.field.goto", {
      "aria-label": "Go to episode",
      placeholder: "Go to…",
      inputmode: "numeric",
    });
    this.goTo.addEventListener("keydown", ({ key }) => {
      if (key !== "Enter" || !this.goTo.value) return;
      this.sendMove("open", { episode: this.goTo.value });
      this.goTo.value = "";
      this.goTo.closest(".root").focus();
    });
    new ResizeObserver(() => this.countHidden()).observe(this.body);
    this.pager = h("div.pager");
    const grid = h("div.grid", { role: "table", "aria-label": "Episodes" }, this.head, this.body);
    this.parts = [grid, this.foot, h("div.paging", {}, this.goTo, this.pager)];
  }

  show(table) {
    const [before, { options }] = [this.table, table];
    Object.assign(this, { table, options });
    for (const part of this.parts) part.hidden = !table.rows && !part.matches(":focus-within");
    if (!table.rows) return;
    this.showHead(table, options);
    this.showRows(table);
    this.countHidden();
    if (table.rows[0]?.episode !== before?.rows?.[0]?.episode) this.body.scrollTop = 0;
    if (table.current !== before?.current || table.page !== before?.page) this.scrollToCurrent();
    this.showFoot(table);
  }

  /** Sends a command that may lead to another episode. */
  sendMove(name, given) {
    this.actions.send(name, given, { moves: true });
  }

  select(episode, extend) {
    this.actions.add({ label: "Select", run: this.selectCommand(episode, extend) });
  }

  /** Gives a function for the command that toggles a row; with `extend`, all rows back to the last one. */
  selectCommand(episode, extend) {
    const ids = this.table.rows.map((row) => row.episode);
    const at = ids.indexOf(episode);
    const from = extend && ids.includes(this.anchor) ? ids.indexOf(this.anchor) : at;
    const episodes = at < 0 ? [episode] : ids.slice(Math.min(from, at), Math.max(from, at) + 1);
    this.anchor = episode;
    if (!this.table.selected) this.filtered = null;
    this.rememberVerdicts(episodes);
    return () => ({
      name: "select",
      arguments: { episodes, on: !this.actions.model.selection.includes(episode) },
    });
  }

  selectAll(on) {
    this.seen.clear();
    this.rememberVerdicts(this.table.rows.map((row) => row.episode));
    const run = () => {
      // The filter as Python will have it, after any change that is still on its way.
      this.filtered = VERDICTS.find((verdict) => verdict === this.options.verdict);
      return { name: "select", arguments: { episodes: null, on } };
    };
    this.actions.add({ label: "Select all", run });
  }

  /** The verdicts that these episodes were known to have when they were selected: by their rows, or the filter. */
  seenWhenSelected(episodes) {
    const verdictOf = (id) => (this.seen.has(id) ? this.seen.get(id) : this.filtered);
    return episodes
      .map((episode) => ({ episode, verdict: verdictOf(episode) }))
      .filter((mark) => mark.verdict);
  }

  /** Notes the verdicts of those of `episodes` whose rows are in sight. */
  rememberVerdicts(episodes) {
    const { scrollTop, clientHeight, children } = this.body;
    this.table.rows.forEach(({ episode, verdict }, index) => {
      if (!episodes.includes(episode)) return;
      const middle = children[index].offsetTop + children[index].offsetHeight / 2 - scrollTop;
      if (middle > 0 && middle < clientHeight) this.seen.set(episode, verdict);
      else this.seen.delete(episode);
    });
  }

  /** Replaces only the rows that differ. One that went while it was being clicked would lose the click. */
  showRows({ rows, current, noun }) {
    const { body } = this;
    if (!rows.length) return body.replaceChildren(h("p.no-rows", {}, `No ${noun} matches these filters.`));
    rows.forEach((row, index) => {
      const [shown, signature] = [body.children[index], JSON.stringify(row)];
      const element = shown?.signature === signature ? shown : Object.assign(this.row(row), { signature });
      element.setAttribute("aria-current", row.episode === current);
      if (!shown) body.append(element);
      else if (element !== shown) shown.replaceWith(element);
    });
    while (body.children.length > rows.length) body.lastChild.remove();
  }

  /** Says in each row how many of its reasons have no room. */
  countHidden() {
    const cells = [...this.body.querySelectorAll(".reasons")];
    const measured = cells.map(({ children }) => {
      const shown = [...children].filter((chip) => chip.offsetTop === children[0].offsetTop);
      return [children.length - shown.length, shown.at(-1)?.offsetLeft + shown.at(-1)?.offsetWidth];
    });
    cells.forEach((cell, at) => {
      const [count, end] = measured[at];
      cell.dataset.more = count ? `+${count}` : "";
      if (count) cell.style.setProperty("--end", `${end + 3}px`);
    });
  }

  scrollToCurrent() {
    const row = this.body.querySelector("[aria-current=true]");
    if (!row) return;
    const { body } = this;
    const lowest = row.offsetTop + 3 * row.offsetHeight - body.clientHeight;
    body.scrollTop = Math.min(Math.max(body.scrollTop, lowest), row.offsetTop - row.offsetHeight);
  }

  showHead({ noun, hasSuccess, measure, selected, total }, options = {}) {
    const sorter = (order, text, rising) => {
      const active = options.order === order;
      const up = rising !== options.reverse;
      const onclick = () => this.sendMove("sort", { order, reverse: active && !options.reverse });
      const sort = active ? (up ? "ascending" : "descending") : null;
      const button = h(
        "button",
        { onclick, title: text },
        h("span", {}, text),
        active && icon(up ? "up" : "down"),
      );
      return h("span", { role: "columnheader", "aria-sort": sort }, button);
    };
    const all = checkbox("Select all", selected > 0, () => this.selectAll(!selected));
    all.firstChild.indeterminate = selected > 0 && selected < total;
    const plain = (text) => h("span", { role: "columnheader" }, noun === "episode" && text);
    const first = sorter("episode", noun[0].toUpperCase() + noun.slice(1), true);
    this.head.replaceChildren(
      all,
      first,
      sorter(measure.order, measure.text, false),
      h("span.success", { role: "columnheader", title: SUCCESS, "aria-label": "Success" }, "OK"),
      plain("Reasons"),
      plain("Verdict"),
    );
    this.parts[0].classList.toggle("has-success", hasSuccess);
    this.parts[0].classList.toggle("no-verdicts", noun !== "episode");
  }

  row(row) {
    const { episode, value, share, flagged, success, reasons, verdict, published, selected } = row;
    const open = (event, reason = null) => {
      if (event.target.closest("label") || (!reason && event.target.closest(".chip"))) return;
      if (event.shiftKey || event.ctrlKey || event.metaKey) this.select(episode, event.shiftKey);
      else this.sendMove("open", { episode, reason });
    };
    const chips = reasons.map(([label, severity, title]) =>
      h(`button.chip.${severity}`, { title, tabindex: -1, onclick: (event) => open(event, label) }, label),
    );
    const bar = h(`i.bar.${flagged ? "warning" : ""}`);
    bar.style.setProperty("--share", share);
    const extras = extrasOf(row);
    const cell = (name, attributes, ...content) =>
      h(`span.${name}`, { role: "cell", ...attributes }, ...content);
    return h(
      "div.row",
      {
        role: "row",
        "data-episode": episode,
        title: aboutRow(row),
        onclick: open,
      },
      checkbox(`Select episode ${episode}`, selected, (event) => this.select(episode, event.shiftKey)),
      cell("id", {}, episode),
      cell("figure", {}, value, bar),
      cell(
        `success.${success === false ? "failed" : ""}`,
        { title: SUCCESS },
        { true: "✓", false: "✗" }[success],
      ),
      cell("reasons", {}, ...chips),
      cell(
        `verdict.${verdict ?? ""}`,
        { title: extras?.text },
        extras && icon(extras.icon),
        verdict ?? (published && h(`i.published.${published}`, { title: PUBLISHED }, published)),
      ),
    );
  }

  showFoot({ noun, tally, total, first, rows, page, pages }) {
    const count = (number) => number.toLocaleString("en");
    const decided = tally.keep + tally.drop + tally.unsure;
    const meter = h("div.meter", { role: "progressbar", "aria-valuenow": decided, "aria-valuemax": total });
    for (const verdict of VERDICTS) {
      meter.appendChild(h(`i.${verdict}`)).style.width = `${(100 * tally[verdict]) / (total || 1)}%`;
    }
    const counts = VERDICTS.filter((verdict) => tally[verdict]).map((verdict) =>
      h(`span.count.${verdict}`, {}, `${count(tally[verdict])} ${verdict}`),
    );
    this.foot.replaceChildren(
      meter,
      h("span", {}, `${count(decided)} of ${count(total)} reviewed`),
      ...counts,
    );
    this.foot.hidden = noun !== "episode";

    const pageButton = (name, label, to) => {
      const button = iconButton(name, label, "", () => this.actions.send("show_page", { page: to }));
      button.disabled = to < 0 || to >= pages;
      return button;
    };
    this.pager.replaceChildren(
      total ? `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}` : "",
      pageButton("back", "Previous page", page - 1),
      pageButton("forward", "Next page", page + 1),
    );
  }
}

function checkbox(label, checked, onclick) {
  const box = h("input", { type: "checkbox", "aria-label": label, tabindex: -1, onclick });
  box.checked = checked;
  return h("label", {}, box);
}
