import { load, save } from "./state.js";

const form = document.querySelector("form");
const saved = await load();
for (const name of ["server", "token", "pace"]) form.elements[name].value = saved[name];

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const server = form.elements.server.value.replace(/\/+$/, "");
  const token = form.elements.token.value.trim();
  await save({
    server,
    token,
    pace: form.elements.pace.valueAsNumber,
    nextAt: 0,
    status: "Waiting for work",
  });
  form.querySelector("output").textContent = "Saved";
});
