const MARK = `<svg viewBox="0 0 20 20" width="18" height="18" fill="none" stroke="currentColor" stroke-width="1.8"
  stroke-linecap="round" stroke-linejoin="round"><circle cx="10" cy="10" r="8.5"/><path d="M5 12l3-4.5 3.5 5L15 8"/></svg>`;
const HALF_MOON = `<svg viewBox="0 0 20 20" width="16" height="16"><circle cx="10" cy="10" r="8" fill="none"
  stroke="currentColor" stroke-width="1.6"/><path d="M10 2a8 8 0 0 1 0 16z" fill="currentColor"/></svg>`;
const SIDE_BAR = `<svg viewBox="0 0 20 20" width="16" height="16" fill="none" stroke="currentColor"
  stroke-width="1.6"><rect x="2" y="3" width="16" height="14" rx="2.5"/><path d="M8 3v14"/></svg>`;

function element(tag, className, html = "") {
  return Object.assign(document.createElement(tag), { className, innerHTML: html });
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("robolens-theme", root.dataset.theme);
  window.dispatchEvent(new Event("rl-theme"));
  for (const view of window.Bokeh.index.all_views()) view.request_repaint?.();
}

function viewIn(query) {
  const place = new URLSearchParams(query);
  return place.get("view") ?? (place.has("episode") ? "review" : "overview");
}

/** Each change of view is an entry in the browser's history; a pause in the player is not. */
function keepAddress(model) {
  const address = () => location.pathname + (model.query && `?${model.query}`);
  const datasetIn = (query) => new URLSearchParams(query).get("dataset");
  history.replaceState(null, "", address());
  model.on("query", () => {
    history[viewIn(model.query) === viewIn(location.search) ? "replaceState" : "pushState"](
      null,
      "",
      address(),
    );
  });
  window.addEventListener("popstate", () => {
    if (datasetIn(location.search) !== datasetIn(model.query)) location.reload();
    else
      model.send_msg({
        ...Object.fromEntries(new URLSearchParams(location.search)),
        view: viewIn(location.search),
      });
  });
}

export function render({ model }) {
  const bar = element("header", "bar");
  const tabs = element("nav", "tabs");
  tabs.role = "tablist";
  for (const [name, title] of Object.entries(model.tabs)) {
    const tab = Object.assign(element("button", "tab"), { name, textContent: title, role: "tab" });
    tab.addEventListener("click", () => {
      model.view = name;
    });
    tabs.append(tab);
  }
  const fold = element("button", "icon", SIDE_BAR);
  fold.title = fold.ariaLabel = "Show or hide the side bar";
  fold.addEventListener("click", () => {
    model.side_bar = !model.side_bar;
  });
  const brand = element("div", "brand", `${MARK}<span>robolens</span>`);
  brand.append(fold);
  bar.append(brand, tabs);
  if (model.read_only) bar.append(element("span", "badge", "read-only"));

  const showView = () => {
    for (const tab of tabs.children) tab.ariaSelected = String(tab.name === model.view);
  };
  model.on("view", showView);
  showView();

  if (model.owns_page) {
    const theme = element("button", "icon", HALF_MOON);
    theme.title = theme.ariaLabel = "Switch between light and dark";
    theme.addEventListener("click", switchTheme);
    bar.append(theme);
    keepAddress(model);
  }
  return bar;
}
