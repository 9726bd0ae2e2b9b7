// The groups of a result: their table sorts and filters, and the cards follow it.
// {% include "scripts/cards.js" %}
// {% include "scripts/overview.js" %}
const CARDS_A_PAGE = 384;
const byId = (id) => document.getElementById(id);
const table = byId("group-table");
const headings = [...table.tHead.rows[0].cells];
const names = headings.map((cell) => cell.textContent);
const { positions, ranks, views } = await unpacked(JSON.parse(byId("packed").textContent));
const groups = [...table.tBodies[0].rows].map((row, index) => {
  const cells = [...row.cells].map((cell) => cell.textContent.trim());
  const title = cells.map((cell, column) => cell && `${names[column]}: ${cell}`).filter(Boolean).join("\n");
  return { row, cells, title, label: cells[0], remark: cells.at(-1), position: positions[index], rank: ranks[index] };
});
let shown = groups;
let page = 0;
let direction = 1;

function sortKey(group, column) {
  if (column === 0) return group.rank;
  const text = group.cells[column];
  // A date, or a warning, sorts as text.
  return /^-?[\d.]+(e[-+]?\d+)?( |$)/.test(text) && column < names.length - 1 ? parseFloat(text) : text.replace(/^–.*/, "");
}

function arrange() {
  const column = byId("sort").selectedIndex - 1;
  const words = byId("find").value.trim().toLowerCase();
  shown = groups.filter((group) => `${group.label} ${group.remark}`.toLowerCase().includes(words));
  if (column >= 0) {
    for (const group of shown) group.key = sortKey(group, column);
    const compare = (a, b) => direction * ((a.key > b.key) - (a.key < b.key));
    shown.sort((a, b) => (a.key === "") - (b.key === "") || compare(a, b) || a.rank - b.rank);
  }
  headings.forEach((cell, own) => (cell.ariaSort = own !== column ? null : direction > 0 ? "ascending" : "descending"));
  const body = table.tBodies[0];
  body.replaceChildren();
  for (const group of shown) body.append(group.row);
  showPage(0);
}

function card(group) {
  const made = element("figure", { className: group.remark ? "doubtful" : "" });
  made.append(element("figcaption", {}, `${names[0]} ${group.label}`));
  if (group.remark) made.append(element("p", { className: "remark" }, group.remark));
  for (const view of views) {
    if (views.length > 1) made.append(element("p", { className: "legend" }, view.title));
    made.insertAdjacentHTML("beforeend", cardChart(view, group.position));
  }
  made.title = group.title;
  return made;
}

function showPage(number) {
  if (!views.length) return;
  page = number;
  const first = page * CARDS_A_PAGE;
  const own = shown.slice(first, first + CARDS_A_PAGE);
  byId("cards").replaceChildren(...own.map(card));
  const [count, previous, next] = byId("paging").children;
  const spelt = (value) => value.toLocaleString("en");
  count.textContent = own.length
    ? `Groups ${spelt(first + 1)} to ${spelt(first + own.length)} of ${spelt(shown.length)}, in the table's order.`
    : "No group matches.";
  previous.hidden = !page;
  next.hidden = first + own.length >= shown.length;
}

function choose(group) {
  if (!shown.includes(group)) {
    byId("find").value = "";
    arrange();
  }
  const place = shown.indexOf(group);
  showPage(Math.floor(place / CARDS_A_PAGE));
  const chosen = byId("cards")?.children[place % CARDS_A_PAGE] ?? group.row;
  chosen.classList.add("chosen");
  chosen.scrollIntoView({ block: "center" });
}

function showOverview() {
  const column = Number(byId("measure").value);
  const natural = [...groups].sort((a, b) => a.rank - b.rank);
  const values = natural.map((group) => parseFloat(group.cells[column]));
  byId("overview").replaceChildren(...overview(natural, names[column], values, choose));
}

headings.forEach((cell, column) => {
  byId("sort").append(new Option(names[column], column));
  if (cell.classList.contains("right")) byId("measure").append(new Option(names[column], column));
  cell.addEventListener("click", () => {
    direction = cell.ariaSort === "ascending" ? -1 : 1;
    byId("sort").value = column;
    arrange();
  });
});
table.tBodies[0].addEventListener("click", ({ target }) => {
  const group = groups.find(({ row }) => row.cells[0] === target);
  if (group) choose(group);
});
byId("sort").addEventListener("change", () => {
  direction = 1;
  arrange();
});
byId("find").addEventListener("input", arrange);
byId("measure").addEventListener("change", showOverview);
byId("paging")?.children[1].addEventListener("click", () => showPage(page - 1));
byId("paging")?.children[2].addEventListener("click", () => showPage(page + 1));
for (const controls of document.querySelectorAll("#groups .controls")) controls.hidden = false;
showOverview();
showPage(0);
