// One page of the queue. Python sorts, filters and pages; a row is only ever known by its episode's id.

import { h, icon, iconButton } from "../../../player/js/dom.js";

const VERDICTS = ["keep", "drop", "unsure"];
const PUBLISHED = "The publisher's verdict. It counts only once you adopt it.";

export class Table {
  constructor(actions) {
    this.actions = actions;
    this.seen = new Map(); // the verdict that each row showed when it was ticked
    this.head = h("div.row.head", { role: "row" });
    this.body = h("div.rows", { role: "rowgroup" });
    this.foot = h("div.foot");
    this.summary = h("summary");
    this.remarks = h("div");
    this.details = h("details.remarks", {}, this.summary, this.remarks);
    this.goTo = h("input.field.goto", {
      "aria-label": "Go to episode",
      placeholder: "Go to…",
      inputmode: "numeric",
    });
    this.goTo.addEventListener("keydown", ({ key }) => {
      if (key !== "Enter" || !this.goTo.value) return;
      this.goBy("open", { episode: this.goTo.value });
      this.goTo.value = "";
      this.goTo.closest(".root").focus();
    });
    new ResizeObserver(() => this.countHidden()).observe(this.body);
    this.pager = h("div.pager");
    const grid = h("div.grid", { role: "table", "aria-label": "Episodes" }, this.head, this.body);
    this.parts = [grid, this.details, this.foot, h("div.paging", {}, this.goTo, this.pager)];
  }

  show(table, choices) {
    const before = this.table;
    Object.assign(this, { table, choices });
    for (const part of this.parts) part.hidden = !table.rows && !part.matches(":focus-within");
    if (!table.rows) return;
    this.showHead(table, choices);
    this.showRows(table);
    this.countHidden();
    if (table.rows[0]?.episode !== before?.rows?.[0]?.episode) this.body.scrollTop = 0;
    if (table.current !== before?.current || table.page !== before?.page) this.scrollToCurrent();
    this.showFoot(table);
  }

  /** Sends a command that may lead to another episode. */
  goBy(name, given) {
    this.actions.send(name, given, { moves: true });
  }

  tick(episode, stretch) {
    this.actions.add({ label: "Select", run: this.tickCommand(episode, stretch) });
  }

  /** What makes the command to tick or untick a row, and with `stretch` those back to the last one ticked. */
  tickCommand(episode, stretch) {
    const ids = this.table.rows.map((row) => row.episode);
    const at = ids.indexOf(episode);
    const from = stretch && ids.includes(this.anchor) ? ids.indexOf(this.anchor) : at;
    const episodes = at < 0 ? [episode] : ids.slice(Math.min(from, at), Math.max(from, at) + 1);
    this.anchor = episode;
    if (!this.table.ticked) this.filtered = null;
    this.noteVerdicts(episodes);
    return () => ({
      name: "tick",
      arguments: { episodes, on: !this.actions.model.selection.includes(episode) },
    });
  }

  tickAll(on) {
    this.seen.clear();
    this.noteVerdicts(this.table.rows.map((row) => row.episode));
    const run = () => {
      // The filter as Python will have it, after any change that is still on its way.
      this.filtered = VERDICTS.find((verdict) => verdict === this.choices.verdict);
      return { name: "tick", arguments: { episodes: null, on } };
    };
    this.actions.add({ label: "Select all", run });
  }

  /** The verdicts that these episodes were known to have when they were ticked: by their rows, or the filter. */
  seenWhenTicked(episodes) {
    const verdictOf = (id) => (this.seen.has(id) ? this.seen.get(id) : this.filtered);
    return episodes
      .map((episode) => ({ episode, verdict: verdictOf(episode) }))
      .filter((mark) => mark.verdict);
  }

  /** Notes the verdicts of those of `episodes` whose rows are in sight. */
  noteVerdicts(episodes) {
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
    if (!rows.length) return body.replaceChildren(h("p.nothing", {}, `No ${noun} matches these filters.`));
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
    const counts = cells.map(
      ({ children }) => [...children].filter((chip) => chip.offsetTop > children[0].offsetTop).length,
    );
    cells.forEach((cell, at) => {
      cell.dataset.more = counts[at] ? `+${counts[at]}` : "";
    });
  }

  scrollToCurrent() {
    const row = this.body.querySelector("[aria-current=true]");
    if (!row) return;
    const { body } = this;
    const lowest = row.offsetTop + 3 * row.offsetHeight - body.clientHeight;
    body.scrollTop = Math.min(Math.max(body.scrollTop, lowest), row.offsetTop - row.offsetHeight);
  }

  showHead({ noun, measure, ticked, total }, choices = {}) {
    const sorter = (order, text, rising) => {
      const active = choices.order === order;
      const up = rising !== choices.reverse;
      const onclick = () => this.goBy("choose", { order, reverse: active && !choices.reverse });
      const sort = active ? (up ? "ascending" : "descending") : null;
      const button = h(
        "button",
        { onclick, title: text },
        h("span", {}, text),
        active && icon(up ? "up" : "down"),
      );
      return h("span", { role: "columnheader", "aria-sort": sort }, button);
    };
    const all = checkbox("Select all", ticked > 0, () => this.tickAll(!ticked));
    all.firstChild.indeterminate = ticked > 0 && ticked < total;
    const plain = (text) => h("span", { role: "columnheader" }, noun === "episode" && text);
    const first = sorter("episode", noun[0].toUpperCase() + noun.slice(1), true);
    this.head.replaceChildren(
      all,
      first,
      sorter(measure.order, measure.text, false),
      plain("Reasons"),
      plain("Verdict"),
    );
    this.parts[0].classList.toggle("unjudged", noun !== "episode");
  }

  row({ episode, task, value, share, flagged, reasons, verdict, published, note, trim, ticked }) {
    const open = (event, reason = null) => {
      if (event.target.closest("label") || (!reason && event.target.closest(".chip"))) return;
      if (event.shiftKey || event.ctrlKey || event.metaKey) this.tick(episode, event.shiftKey);
      else this.goBy("open", { episode, reason });
    };
    const chips = reasons.map(([label, severity, title]) =>
      h(`button.chip.${severity}`, { title, tabindex: -1, onclick: (event) => open(event, label) }, label),
    );
    const bar = h(`i.bar.${flagged ? "warning" : ""}`);
    bar.style.setProperty("--share", share);
    const extras = [trim && `Trimmed to frames ${trim[0]}–${trim[1]}`, note].filter(Boolean).join("\n");
    const cell = (name, attributes, ...content) =>
      h(`span.${name}`, { role: "cell", ...attributes }, ...content);
    return h(
      "div.row",
      {
        role: "row",
        "data-episode": episode,
        title: task,
        onclick: open,
      },
      checkbox(`Select episode ${episode}`, ticked, (event) => this.tick(episode, event.shiftKey)),
      cell("id", {}, episode),
      cell("figure", {}, value, bar),
      cell("reasons", {}, ...chips),
      cell(
        `verdict.${verdict ?? ""}`,
        { title: extras || null },
        extras && icon(note ? "note" : "trim"),
        verdict ?? (published && h(`i.published.${published}`, { title: PUBLISHED }, published)),
      ),
    );
  }

  showFoot({ noun, tally, total, first, rows, page, pages, remarks }) {
    const count = (number) => number.toLocaleString("en");
    const decided = tally.keep + tally.drop + tally.unsure;
    const meter = h("div.meter", { role: "progressbar", "aria-valuenow": decided, "aria-valuemax": total });
    for (const verdict of VERDICTS) {
      meter.appendChild(h(`i.${verdict}`)).style.width = `${(100 * tally[verdict]) / (total || 1)}%`;
    }
    const counts = VERDICTS.map((verdict) =>
      h(`span.count.${verdict}`, {}, `${count(tally[verdict])} ${verdict}`),
    );
    this.foot.replaceChildren(
      meter,
      h("span", {}, `${count(decided)} of ${count(total)} reviewed`),
      ...counts,
    );
    this.foot.hidden = noun !== "episode";

    const turner = (name, label, to) => {
      const button = iconButton(name, label, "", () => this.actions.send("turn", { page: to }));
      button.disabled = to < 0 || to >= pages;
      return button;
    };
    this.pager.replaceChildren(
      total ? `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}` : "",
      turner("back", "Previous page", page - 1),
      turner("forward", "Next page", page + 1),
    );
    this.details.hidden = !remarks.length;
    this.summary.className = remarks.find(([severity]) => severity !== "note")?.[0] ?? "";
    this.summary.textContent = `${remarks.length} ${remarks.length === 1 ? "finding" : "findings"} on the whole dataset`;
    this.remarks.replaceChildren(...remarks.map(([severity, text]) => h(`p.${severity}`, {}, text)));
  }
}

function checkbox(label, checked, onclick) {
  const box = h("input", { type: "checkbox", "aria-label": label, tabindex: -1, onclick });
  box.checked = checked;
  return h("label", {}, box);
}
