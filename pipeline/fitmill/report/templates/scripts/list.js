// The list of runs: ticks that last from page to page, and a form that agrees with its rows.
const compare = document.getElementById("compare");
const [submit, untick] = compare.querySelectorAll("button");
const ticked = () => new Set(JSON.parse(sessionStorage.getItem("ticked")));

function keep(runs) {
  sessionStorage.setItem("ticked", JSON.stringify([...runs]));
  showTicks();
}

function showTicks() {
  const runs = ticked();
  for (const box of document.querySelectorAll("input[name=run]")) box.checked = runs.has(box.value);
  submit.textContent = runs.size > 1 ? `Compare the ${runs.size} ticked runs` : "Compare: tick two runs or more";
  submit.disabled = runs.size < 2;
  untick.hidden = !runs.size;
  compare.hidden = !runs.size && !document.getElementById("runs");
}

document.addEventListener("change", ({ target }) => {
  if (target.name !== "run") return;
  const runs = ticked();
  if (target.checked) runs.add(target.value);
  else runs.delete(target.value);
  keep(runs);
});
compare.addEventListener("reset", () => keep([]));
compare.addEventListener("submit", (event) => {
  event.preventDefault();
  location.href = `/compare?${new URLSearchParams([...ticked()].map((run) => ["run", run]))}`;
});
document.addEventListener("refreshed", showTicks);
// After Back, a browser may restore what was typed for the page that came next.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.getElementById("filters").reset();
  showTicks();
});
showTicks();
