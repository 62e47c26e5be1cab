export function render({ model }) {
  const input = document.createElement("input");
  Object.assign(input, { type: "range", min: 0, max: 1, step: 0.05, ariaLabel: "Moment" });
  input.value = model.value;
  const unanswered = [];
  input.addEventListener("input", () => {
    unanswered.push(input.valueAsNumber);
    model.send_msg(input.valueAsNumber);
  });
  model.on("value", () => {
    const answered = unanswered.indexOf(model.value) + 1;
    unanswered.splice(0, answered || Infinity);
    if (!unanswered.length) input.value = model.value;
  });
  return input;
}
