// One figure of every group at a glance: as a plate if the labels are wells, or else as a strip.
const WELL = /^([A-P])0?([1-9]|1\d|2[0-4])$/i;
const SHADES = 7;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// The ends of the scale. One wild group would leave all the others one shade.
function usualRange(values) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  const [first, third] = [0.25, 0.75].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  const reach = 5 * (third - first) || Infinity;
  const usual = sorted.filter((value) => value >= first - reach && value <= third + reach);
  return [usual[0], usual.at(-1)];
}

function plate(groups, shares, choose) {
  const places = groups.map((group) => WELL.exec(group.label));
  const made = element("div", { className: "plate" });
  const put = (cell, row, column) => {
    cell.style.gridArea = `${row + 1} / ${column + 1}`;
    made.append(cell);
  };
  const rows = places.map((place) => place[1].toUpperCase().charCodeAt(0) - 64);
  const columns = Math.max(...places.map((place) => Number(place[2])));
  made.style.setProperty("--columns", columns);
  for (let column = 1; column <= columns; column++) put(element("small", {}, column), 0, column);
  for (let row = 1; row <= Math.max(...rows); row++) put(element("small", {}, String.fromCharCode(64 + row)), row, 0);
  groups.forEach((group, index) => {
    const well = element("button", { title: group.title, onclick: () => choose(group) });
    const shade = Math.min(Math.floor(shares[index] * SHADES), SHADES - 1);
    if (shade >= 0) well.style.background = `hsl(212 64% ${92 - shade * 9}%)`;
    well.classList.toggle("doubtful", Boolean(group.remark));
    put(well, rows[index], Number(places[index][2]));
  });
  return made;
}

function strip(groups, shares, choose) {
  const made = element("div", { className: "strip" });
  // In percent.
  const x = (index) => ((index + 0.5) / groups.length) * 100;
  const y = (index) => (Number.isNaN(shares[index]) ? 98 : 90 - 85 * shares[index]);
  const radius = groups.length > 500 ? 1.2 : 3.5;
  const dot = (group, index) => `<circle class="${group.remark ? "doubtful" : ""}" cx="${x(index)}%" cy="${y(index)}%" r="${radius}"/>`;
  made.innerHTML = `<svg>${groups.map(dot).join("")}</svg>`;
  const nearest = ({ clientX, clientY }) => {
    const box = made.getBoundingClientRect();
    const distances = groups.map((_, index) =>
      Math.hypot(box.left + (x(index) / 100) * box.width - clientX, box.top + (y(index) / 100) * box.height - clientY),
    );
    return groups[distances.indexOf(distances.reduce((least, own) => Math.min(least, own)))];
  };
  made.onclick = (event) => choose(nearest(event));
  made.onmousemove = (event) => (made.title = nearest(event).title);
  return made;
}

// The groups are in natural order.
function overview(groups, name, values, choose) {
  const [low, high] = usualRange(values);
  const shares = values.map((value) => Math.min(Math.max((value - low) / (high - low || 1), 0), 1));
  const isPlate = groups.length >= 6 && groups.every((group) => WELL.test(group.label));
  const [least, most] = isPlate ? ["lightest", "darkest"] : ["bottom", "top"];
  const beyond = values.some((value) => value < low || value > high) ? ", or beyond" : "";
  const range = low === undefined ? "has no values" : `from ${low} (${least}) to ${high} (${most})${beyond}`;
  const order = isPlate ? "" : `, for ${groups[0].label} to ${groups.at(-1).label}`;
  const caption = `${name} ${range}${order}. The doubtful are marked in red.`;
  return [(isPlate ? plate : strip)(groups, shares, choose), element("p", { className: "legend" }, caption)];
}
