// A button with the class `once` takes a double click as one click.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.composedPath().some((each) => each.classList?.contains("once"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
