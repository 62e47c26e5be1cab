// The rows of groups. Python owns the embodiment; the page owns only which dimensions are selected.

const TITLES = { actions: "Action groups", states: "State groups" };

/** An element. Attributes that are false or undefined are left out, and strings become text. */
function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Make `shown` like `wanted` in place, so that the focus and a click under way survive. */
function patch(shown, wanted, focused) {
  if (shown.nodeName !== wanted.nodeName || shown.nodeType === Node.TEXT_NODE) {
    if (!shown.isEqualNode(wanted)) shown.replaceWith(wanted);
    return;
  }
  const typing = shown === focused && shown.dataset.typing;
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  const { value } = wanted;
  const [before, after] = [[...shown.childNodes], [...wanted.childNodes]];
  for (const [at, child] of after.entries()) {
    if (before[at]) patch(before[at], child, focused);
    else shown.append(child);
  }
  for (const child of before.slice(after.length)) child.remove();
  if (typing) shown.dataset.typing = typing;
  else if (shown.matches("input, select")) shown.value = value;
}

function select(attributes, current, options) {
  const option = ({ value, title, disabled }) =>
    h("option", { value, disabled, selected: value === current }, title);
  return h("select", attributes, options.map(option));
}

function chips(group, side, selection) {
  const mine = selection.side === side && selection.feature === group.feature;
  const chip = ({ dim, label, color }, at) => {
    const paired = group.paired?.[at];
    return h(
      "button",
      {
        class: "dimension",
        style: group.name ? `--joint: ${color}` : undefined,
        title: `${group.feature}[${dim}]`,
        "aria-pressed": String(mine && selection.dims.has(dim)),
        "data-dim": dim,
      },
      label,
      paired && paired !== label && h("span", { class: "muted" }, ` → ${paired}`),
    );
  };
  return h("div", { class: "dimensions", "data-feature": group.feature }, group.dims.map(chip));
}

function settings(group, content) {
  const width = group.dims.length;
  const states = content.states.groups.map(({ name, dims }) => ({
    value: name,
    title: dims.length === width ? name : `${name} (${dims.length} wide, not ${width})`,
    disabled: dims.length !== width,
  }));
  const poses = content.poses.map((pose) => ({
    value: pose.value,
    title: pose.width === width ? pose.title : `${pose.title} (${pose.width} wide)`,
    disabled: pose.width !== width,
  }));
  const mode = (value, title, on, disabled) =>
    h(
      "button",
      {
        "data-do": "relative",
        value,
        "aria-pressed": String(on),
        disabled,
        title: disabled && "Pair it first",
      },
      title,
    );
  return [
    select({ "data-do": "state", "aria-label": `State of ${group.name}` }, group.state ?? "", [
      { value: "", title: group.rate?.replace(/^./, (letter) => letter.toUpperCase()) ?? "Not paired" },
      ...states,
    ]),
    h(
      "div",
      { class: "modes", role: "group", "aria-label": `How ${group.name} is learned` },
      mode("absolute", "Absolute", !group.relative, false),
      mode("relative", "Relative", group.relative, !group.state),
    ),
    select({ "data-do": "pose", "aria-label": `Format of ${group.name}` }, group.pose ?? "", [
      { value: "", title: "Joints" },
      ...poses,
    ]),
  ];
}

function row(group, at, side, content, selection) {
  const kind = side === "actions" ? "action" : "state";
  const name = h("input", {
    "data-do": "rename",
    "aria-label": `Name of ${kind} group ${at + 1}`,
    value: group.name,
    spellcheck: "false",
  });
  const label = `Remove ${kind} group ${group.name}`;
  const remove = h(
    "button",
    { class: "remove", "data-do": "remove", "aria-label": label, title: label },
    "×",
  );
  const dimensions = chips(group, side, selection);
  const cells = side === "actions" ? [...settings(group, content), remove, dimensions] : [dimensions, remove];
  return h("div", { class: "row", "data-at": at }, name, cells);
}

function tools(side, { groups, others }, selection) {
  if (selection.side !== side) {
    const features = others.map((key) => ({ value: key, title: key }));
    const add = { "data-do": "add", "aria-label": `Add a feature to the ${side}` };
    return [
      h("span", { class: "muted" }, "Click dimensions to move them"),
      others.length > 0 && select(add, "", [{ value: "", title: "Add a feature…" }, ...features]),
    ];
  }
  const targets = groups
    .map(({ name, feature }, at) => ({ value: String(at), title: name, feature }))
    .filter(({ feature }) => feature === selection.feature);
  return [
    h("span", {}, `${selection.dims.size} selected`),
    h("button", { class: "primary", "data-do": "regroup" }, "New group"),
    select({ "data-do": "regroup", "aria-label": "Move to" }, "", [
      { value: "", title: "Move to…" },
      ...targets,
    ]),
    h("button", { "data-do": "clear" }, "Cancel"),
  ];
}

function section(side, content, selection) {
  const { groups, ungrouped } = content[side];
  const features = [...new Set(groups.map(({ feature }) => feature))].join(", ");
  const columns =
    side === "actions" ? ["Name", "Measured against", "Learned as", "Format"] : ["Name", "Dimensions"];
  const ungroupedRow = (group) =>
    h(
      "div",
      { class: "row ungrouped" },
      h("span", { class: "muted" }, "In no group"),
      chips(group, side, selection),
    );
  return h(
    "section",
    { class: side, "data-side": side },
    h(
      "header",
      {},
      h("h2", {}, TITLES[side], h("small", {}, features)),
      tools(side, content[side], selection),
    ),
    groups.length > 0
      ? h(
          "div",
          { class: "row columns" },
          columns.map((title) => h("span", {}, title)),
        )
      : h("p", { class: "muted" }, "There are none. Add a feature to start one."),
    groups.map((group, at) => row(group, at, side, content, selection)),
    ungrouped.map(ungroupedRow),
  );
}

export function render({ model }) {
  const body = h("div", {});
  let selection = {};

  function draw() {
    const sections = model.content.poses
      ? Object.keys(TITLES).map((side) => section(side, model.content, selection))
      : [];
    patch(body, h("div", { class: "groups" }, sections), body.getRootNode().activeElement);
  }

  function pick(chip, side, extend) {
    const [dim, { feature }] = [Number(chip.dataset.dim), chip.parentNode.dataset];
    if (selection.side !== side || selection.feature !== feature)
      selection = { side, feature, dims: new Set(), last: dim };
    if (extend) {
      for (let each = Math.min(dim, selection.last); each <= Math.max(dim, selection.last); each++)
        selection.dims.add(each);
    } else if (!selection.dims.delete(dim)) selection.dims.add(dim);
    selection = selection.dims.size ? { ...selection, last: dim } : {};
  }

  function act(control) {
    const { side } = control.closest("[data-side]").dataset;
    const request = {
      do: control.dataset.do,
      side,
      groups: model.content[side].groups.length,
      at: Number(control.closest("[data-at]")?.dataset.at ?? -1),
    };
    if (request.do === "regroup") {
      const at = control.value === "" ? -1 : Number(control.value);
      model.send_msg({ ...request, at, feature: selection.feature, dims: [...selection.dims] });
    } else if (request.do !== "clear") model.send_msg({ ...request, value: control.value });
    if (request.do === "regroup" || request.do === "clear") {
      selection = {};
      draw();
    }
  }

  body.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button?.dataset.do) {
      if (event.detail < 2) act(button); // by the second click, another row may be under the pointer
    } else if (button) {
      pick(button, button.closest("[data-side]").dataset.side, event.shiftKey);
      draw();
    }
  });
  body.addEventListener("input", ({ target }) => {
    if (target.matches("input")) target.dataset.typing = "true";
  });
  body.addEventListener("change", ({ target }) => {
    delete target.dataset.typing;
    act(target);
  });
  body.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    selection = {};
    delete event.target.dataset.typing;
    draw();
  });
  // A selection outlives a renaming, but not another dataset or other groups.
  const layout = () =>
    JSON.stringify(Object.keys(TITLES).map((side) => model.content[side]?.groups.map((g) => g.dims)));
  let known = layout();
  model.on("content", () => {
    if (known !== layout()) [known, selection] = [layout(), {}];
    draw();
  });
  model.on("revision", draw);
  draw();
  return body;
}
