import { load, save } from "./state.js";

const paused = document.querySelector("#paused");

async function show() {
  const state = await load();
  document.querySelector("#status").textContent = state.paused ? "Paused" : state.status;
  document.querySelector("#counts").textContent = `${state.stored} stored, ${state.failed} failed`;
  paused.checked = state.paused;
}

paused.addEventListener("change", () => save({ paused: paused.checked }));
chrome.storage.onChanged.addListener(show);
show();
