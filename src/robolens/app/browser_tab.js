// What only the browser's tab knows: its history, its theme, whether the server is there, and text that is being typed.

const PING_MS = 1500;
const ANSWER_MS = 4000;
const PROBE_MS = 1000;
const SILENT =
  "The server is not answering yet, and may be busy. Only what is shown as saved has been saved.";
const LOST = "The server is not answering. This page comes back to the same place once it does.";

/** Each other page or dataset is an entry in the history. A change of an option is not. */
function keepAddress(model) {
  let move = 0; // counts the uses of Back and Forward
  let answered = null;
  const show = () => {
    const { query, screen } = model.address;
    if (model.address.move !== move) return; // it is from before the last move
    const isNew = answered === move && screen !== history.state?.screen;
    history[isNew ? "pushState" : "replaceState"]({ screen }, "", location.pathname + (query && `?${query}`));
    answered = move;
  };
  model.on("address", show);
  show();
  window.addEventListener("popstate", () => {
    const query = Object.fromEntries(new URLSearchParams(location.search));
    model.send_msg({ kind: "history", move: ++move, query });
  });
}

function watchServer(model, page) {
  const banner = Object.assign(document.createElement("p"), { role: "alert", className: "message" });
  const cover = Object.assign(document.createElement("div"), { className: "connection", hidden: true });
  cover.append(banner);
  const tell = (text) => {
    banner.textContent = text;
    cover.hidden = !text;
    cover.classList.toggle("lost", text === LOST);
  };
  // A tunnel that has stalled leaves the connection open.
  let timer = null;
  const pinging = setInterval(() => {
    if (timer !== null || document.hidden) return;
    timer = setTimeout(() => tell(SILENT), ANSWER_MS);
    model.send_msg({ kind: "ping" });
  }, PING_MS);
  model.on("msg:custom", ({ kind }) => {
    if (kind !== "ping") return;
    clearTimeout(timer);
    timer = null;
    tell("");
  });
  page.on_event("connection_lost", () => {
    clearInterval(pinging);
    clearTimeout(timer);
    tell(LOST);
    const ignore = (event) => event.ctrlKey || event.metaKey || event.stopPropagation();
    window.addEventListener("keydown", ignore, { capture: true });
    setTimeout(reloadOnceServed, PROBE_MS);
  });
  return cover;
}

async function reloadOnceServed() {
  // The page's own address would start a session for each try.
  const script = [...document.scripts].find(({ src }) => src.startsWith(location.origin));
  const request = fetch(script?.src ?? location.href, { method: "HEAD", cache: "no-store" });
  if ((await request.catch(() => null))?.ok) location.reload();
  else setTimeout(reloadOnceServed, PROBE_MS);
}

/** Asks before the page is left with unsent text, with options that the address lacks, or during a write. */
function guardUnsaved(model, page) {
  let isTyping = false;
  let unconfirmed = 0; // inputs that the address may not have yet
  const confirm = () => {
    isTyping = false;
    unconfirmed++;
    setTimeout(() => model.send_msg({ kind: "input" })); // after the widget has sent its value
  };
  model.on("msg:custom", ({ kind }) => {
    if (kind === "input") unconfirmed--;
  });
  page.on_event("connection_lost", () => {
    unconfirmed = -Infinity;
  });
  document.addEventListener("input", (event) => {
    const field = event.composedPath()[0];
    if (field.matches(".bk-input[type=text]")) isTyping = true;
    else if (field.matches("select.bk-input")) confirm();
  });
  const stopTyping = ({ key }) => isTyping && (key === undefined || key === "Enter") && confirm();
  for (const type of ["keydown", "focusout"]) document.addEventListener(type, stopTyping, { capture: true });
  window.addEventListener("beforeunload", (event) => {
    if (isTyping || unconfirmed > 0 || !model.address.canLeave) event.preventDefault();
  });
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("robolens-theme", root.dataset.theme);
  window.dispatchEvent(new Event("rl-theme"));
  for (const view of window.Bokeh.index.all_views()) view.request_repaint?.();
}

/** Panel's own `jscallback` would search every component of the page after each change of the layout. */
function handleTopBar(model) {
  // The old page stays until the server has built the new one, and must not look ready meanwhile.
  let positions = [];
  const dimAllBut = (shown) => {
    const { style } = document.documentElement;
    for (const at of positions) {
      style.setProperty(`--rl-opacity-${at}`, at === shown ? 1 : 0.35);
      style.setProperty(`--rl-pointer-${at}`, at === shown ? "auto" : "none");
    }
  };
  model.on("address", () => dimAllBut(model.address.tab));
  document.addEventListener("click", (event) => {
    const [button] = event.composedPath();
    const { host } = button.getRootNode();
    if (!button.matches?.("button")) return;
    if (host?.matches(".theme")) switchTheme();
    if (!host?.matches(".tabs")) return;
    const tabs = [...button.parentNode.children];
    positions = [...tabs.keys()];
    dimAllBut(tabs.indexOf(button));
  });
}

export function render({ model, view }) {
  keepAddress(model);
  handleTopBar(model);
  guardUnsaved(model, view.model.document);
  return watchServer(model, view.model.document);
}
