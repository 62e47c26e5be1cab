// For any change of layout, Bokeh empties and refills a style sheet of every component, hidden ones too, and
// the browser then styles the whole page again. So a sheet is written when that pass ends, and only if it differs.
// biome-ignore lint/correctness/noUnusedVariables: the page has the call
function skipUnchangedStyles() {
  const sheet = window.Bokeh.require("core/dom").InlineStyleSheet.prototype;
  const view = window.Bokeh.require("models/layouts/layout_dom").LayoutDOMView.prototype;
  const updateLayout = view.update_layout;
  let pending = null;

  function write(css, element) {
    if (element.textContent !== css) element.textContent = css;
  }

  Object.defineProperty(sheet, "css", {
    get() {
      return pending?.get(this.el) ?? this.el.textContent;
    },
  });
  sheet._update = function (css) {
    if (pending) pending.set(this.el, css);
    else write(css, this.el);
  };
  view.update_layout = function () {
    if (pending) return updateLayout.call(this);
    pending = new Map();
    try {
      updateLayout.call(this);
    } finally {
      pending.forEach(write);
      pending = null;
    }
  };
}
