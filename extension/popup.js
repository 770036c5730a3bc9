import { isHandle } from "./instagram.js";
import { load, save } from "./state.js";

const paused = document.querySelector("#paused");
const form = document.querySelector("form");

function write(selector, text) {
  document.querySelector(selector).textContent = text;
}

async function showState() {
  const state = await load();
  write("#status", state.paused ? "Paused" : state.status);
  write("#counts", `${state.stored} stored, ${state.failed} failed`);
  paused.checked = state.paused;
}

async function showTrial() {
  const { trial } = await chrome.storage.session.get("trial");
  if (!trial) return;
  const { handle, body } = trial;
  write("#trial", body ? `For @${handle}, this would be sent:` : `Reading @${handle}…`);
  write("#report", body ?? "");
}

function tryProfile(event) {
  event.preventDefault();
  const typed = form.elements.handle.value.trim().toLowerCase();
  const [handle] = typed.replace(/^.*instagram\.com\/|^@/, "").split(/[/?#]/);
  if (isHandle(handle)) {
    chrome.runtime.sendMessage({ handle });
  } else {
    write("#trial", "That is neither an Instagram handle nor a profile's address.");
    write("#report", "");
  }
}

paused.addEventListener("change", () => save({ paused: paused.checked }));
form.addEventListener("submit", tryProfile);
chrome.storage.onChanged.addListener((changes) => ("trial" in changes ? showTrial() : showState()));
showState();
showTrial();
