// Draws the page's module, and draws it again every few seconds.
import { onChange } from "./lib/actions.js";
import { h, patch } from "./lib/dom.js";
import { empty, heading } from "./lib/parts.js";

const byId = (id) => document.getElementById(id);
const main = byId("page");
const page = await import(`./${document.body.dataset.module}.js`);
const isPressed = (id, state = "aria-pressed") => byId(id).getAttribute(state) === "true";
let timer;
let latest;

async function draw() {
  clearTimeout(timer);
  const isFirst = !latest;
  const turn = { began: performance.now() };
  latest = turn;
  const showSoFar = (content) => isFirst && turn === latest && show({ content });
  const outcome = await page.default(document.body.dataset.id, showSoFar).then(
    (content) => ({ content }),
    (error) => ({ error }),
  );
  if (turn !== latest) return;
  show(outcome);
  // A page that is costly to answer asks less often.
  const pause = Math.max(
    (page.every ?? 5) * 1000,
    Math.min(30 * (performance.now() - turn.began), 60_000),
  );
  timer = setTimeout(refresh, outcome.error ? 5000 : pause);
}

function show({ content, error }) {
  const isRefused = error?.status >= 400 && error.status < 500;
  if (isRefused) {
    const way = h("a", { href: location.pathname.replace(/\/\d+$/, "") }, "Back to the list");
    content = [
      heading(error.status === 404 ? "Not found" : "That cannot be shown"),
      empty(error.message, way),
    ];
  }
  byId("trouble").hidden = Boolean(content);
  if (content) patch(main, content);
  else byId("trouble").textContent = `This page is out of date. ${error.message}`;
  main.ariaBusy = "false";
  if (main.querySelector("h1"))
    document.title = `${main.querySelector("h1").textContent} · Postbox`;
}

function refresh() {
  const isInUse =
    document.querySelector("dialog[open], tbody :checked") || !getSelection().isCollapsed;
  if (document.hidden || isInUse || !isPressed("live")) timer = setTimeout(refresh, 1000);
  else draw();
}

byId("live").onclick = () => {
  byId("live").ariaPressed = !isPressed("live");
};
byId("menu").onclick = () => {
  byId("menu").ariaExpanded = !isPressed("menu", "aria-expanded");
};
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("postbox-theme", style.colorScheme);
};
document.onkeydown = (event) => {
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
};
onChange(draw);
await draw();
