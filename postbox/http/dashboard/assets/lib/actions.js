// Buttons and dialogs that change something. A read token gets none of them.
import { isAdmin, url } from "./api.js";
import { h } from "./dom.js";
import { row } from "./parts.js";

let redraw;
let fading;

export const onChange = (draw) => {
  redraw = draw;
};
export const go = (path) => location.assign(url(path));

/** `act` returns what to tell the operator, or nothing if it leaves the page. */
export function action(label, act, style) {
  const onclick = async ({ currentTarget: button }) => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await act().then(finish, (error) => toast(error.message, "bad"));
    button.ariaDisabled = null;
  };
  return isAdmin && h("button", { type: "button", class: style, onclick }, label);
}

/**
 * A button that asks first.
 * `describe` gives { title, text, fields, confirm, act }, and `act` gets the values.
 */
export const asking = (label, describe, style) =>
  isAdmin &&
  h("button", { type: "button", class: style, onclick: () => ask(describe(), style) }, label);

function ask({ title, text, fields, confirm, act }, style) {
  const cancel = h(
    "button",
    { type: "button", autofocus: !fields, onclick: () => dialog.close() },
    "Back",
  );
  const submit = h("button", { class: style === "danger" ? "primary danger" : "primary" }, confirm);
  const content = [
    h("h2", { id: "question" }, title),
    text && h("p", { class: "muted" }, text),
    fields,
  ];
  const asked = form(content, [cancel, submit], act, () => dialog.close());
  const dialog = h("dialog", { "aria-labelledby": "question" }, asked);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/** A refusal shows inside the form, which keeps what was typed. */
export function form(content, buttons, act, close) {
  const problem = h("p", { class: "notice bad", role: "alert", hidden: true });
  const onsubmit = async (event) => {
    event.preventDefault();
    const submit = buttons.at(-1);
    submit.disabled = true;
    try {
      const message = await act(Object.fromEntries(new FormData(event.target)));
      close?.();
      await finish(message);
    } catch (error) {
      problem.hidden = false;
      problem.textContent = error.message;
    }
    submit.disabled = false;
  };
  return h("form", { class: "stack", onsubmit }, content, problem, row(buttons));
}

async function finish(message) {
  if (!message) return;
  for (const box of document.querySelectorAll("tbody :checked")) box.checked = false;
  await redraw();
  toast(message);
}

function toast(message, tone = "") {
  const place = document.getElementById("toast");
  place.replaceChildren(h("p", { class: tone }, message));
  clearTimeout(fading);
  fading = setTimeout(() => place.replaceChildren(), tone ? 12_000 : 5000);
}
