// A group's small charts, as SVG, from what report/gallery.py has packed.
const WIDTH = 220;
const LEFT = 42;
const RIGHT = 214;
const ROLES = ["fitted", "held-out", "outlier", "left-out"];
const TYPES = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float64: Float64Array };

async function unpacked(value) {
  if (value?.packed) {
    const bytes = Uint8Array.from(atob(value.content), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new TYPES[value.packed](await new Response(stream).arrayBuffer());
  }
  if (value && typeof value === "object") {
    for (const key of Object.keys(value)) value[key] = await unpacked(value[key]);
  }
  return value;
}

// The positions of one group's readings, or of its lines' points.
function members(part, group) {
  let total = 0;
  part.ends ??= Array.from(part.counts, (count) => (total += count));
  return Array.from({ length: part.counts[group] }, (_, index) => part.ends[group] - part.counts[group] + index);
}

// From a packed code to a pixel between two ends. What lies beyond them is put just outside.
function placing(steps, from, to) {
  return (code) => {
    if (code === steps + 3) return NaN;
    const outwards = Math.sign(to - from) * 2;
    if (code === 0) return from - outwards;
    return code === steps + 2 ? to + outwards : Math.round((from + ((to - from) * (code - 1)) / steps) * 10) / 10;
  };
}

function numberText(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const isPlain = !rounded || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6);
  return isPlain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

// A few round values, each as its share of the way along and its text.
function roundTicks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 3));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((own) => (high - low) / own < 4);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  const values = Array.from({ length: length < 6 ? length : 0 }, (_, index) => (first + index) * step);
  return values.map((value) => [(value - low) / (high - low), numberText(value, 12)]);
}

function ticksAcross(view, group) {
  const [low, high] = [view.frames[0][group], view.frames[1][group]];
  if (!(high > low)) return [];
  if (view.dated?.[group]) {
    const length = high - low > 3 * 86400 ? 10 : 16;
    return [0.15, 0.85].map((share) => [share, new Date((low + share * (high - low)) * 1000).toISOString().slice(0, length)]);
  }
  if (view.threshold === null) return roundTicks(low, high);
  const ticks = [];
  for (let place = Math.max(Math.ceil(low), 0); place <= high; place += Math.ceil((high - low) / 3.5)) {
    ticks.push([(place - low) / (high - low), numberText(place && view.threshold * 10 ** (place - 1))]);
  }
  return ticks;
}

const label = (x, y, anchor, text) => `<text x="${x}" y="${y}" text-anchor="${anchor}">${text}</text>`;

// A path through points, which starts again after a gap, or where the next curve begins.
function stretches(points) {
  const found = [];
  points.forEach((point, index) => {
    if (point.some(Number.isNaN)) return;
    const before = points[index - 1];
    if (!before || before.some(Number.isNaN) || before[0] > point[0]) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

function marks(view, rows, across, up, codes, barLength) {
  const { x, bar, role } = view.readings;
  const radius = rows.length > 60 ? 1.2 : 2;
  const drawn = rows.map((row) => {
    const [left, top] = [across(x[row]), up(codes[row])];
    if (Number.isNaN(left + top)) return "";
    const name = ROLES[role[row]];
    if (codes[row] === 0 || codes[row] === view.steps + 2) {
      return `<path class="${name} beyond" d="M${left - 4},${top}h8l-4,${codes[row] ? -6 : 6}z"/>`;
    }
    const reach = (bar[row] / view.steps) * barLength;
    const whisker = reach ? `<path class="bar" d="M${left},${top - reach}v${2 * reach}"/>` : "";
    if (name === "outlier") return `${whisker}<path class="outlier" d="M${left - 2.5},${top - 2.5}l5,5m0,-5l-5,5"/>`;
    return `${whisker}<circle class="${name}" cx="${left}" cy="${top}" r="${radius}"/>`;
  });
  return drawn.join("");
}

function curves({ lines }, group, across, up) {
  const own = members(lines, group);
  const bands = stretches(own.map((at) => [across(lines.x[at]), up(lines.lower[at]), up(lines.upper[at])]));
  const outlines = bands.map((band) => {
    const wide = band.length > 1 ? band : [-2, 2].map((shift) => [band[0][0] + shift, ...band[0].slice(1)]);
    return `M${[...wide.map(([x, y]) => [x, y]), ...wide.reverse().map(([x, , y]) => [x, y])].join(" ")}z`;
  });
  const values = stretches(own.map((at) => [across(lines.x[at]), up(lines.y[at])]));
  const path = values.map((points) => `M${points.join(" ")}h0`).join("");
  return `<path class="band" d="${outlines.join("")}"/><path class="curve" d="${path}"/>`;
}

// It holds only numbers, so it is safe as markup.
function cardChart(view, group) {
  const [top, bottom] = [8, 104];
  const across = placing(view.steps, LEFT, RIGHT);
  const up = placing(view.steps, bottom, top);
  const rows = members(view.readings, group);
  const [, , low, high, largest] = view.frames.map((frame) => frame[group]);
  const size = `${WIDTH} ${bottom - top}`;
  let drawn = `<svg y="${top}" height="${bottom - top}" viewBox="0 ${top} ${size}">${curves(view, group, across, up)}</svg>`;
  if (view.dated) {
    const past = stretches(rows.map((row) => [across(view.readings.x[row]), up(view.readings.y[row])]));
    drawn += `<path class="past" d="${past.map((points) => `M${points.join(" ")}h0`).join("")}"/>`;
  } else {
    drawn += marks(view, rows, across, up, view.readings.y, bottom - top);
  }
  let floor = bottom + 3;
  const parts = [drawn];
  for (const [share, text] of high > low ? roundTicks(low, high) : []) {
    parts.push(label(LEFT - 3, bottom + 3 + share * (top - bottom), "end", text));
  }
  if (view.residualLabel && largest > 0) {
    const residual = placing(view.steps, floor + 44, floor + 10);
    parts.push(
      `<path class="axis" d="M${LEFT},${floor}H${RIGHT}M${LEFT},${floor + 27}H${RIGHT}"/>`,
      `<g class="residuals">${marks(view, rows, across, residual, view.readings.residual, 0)}</g>`,
      label(LEFT - 3, floor + 14, "end", numberText(largest, 2)),
      label(LEFT - 3, floor + 30, "end", 0),
    );
    floor += 50;
  }
  parts.push(`<path class="axis" d="M${LEFT},2V${floor}H${RIGHT}"/>`);
  for (const [share, text] of ticksAcross(view, group)) {
    const x = LEFT + share * (RIGHT - LEFT);
    const anchor = share > 0.9 && text.length > 3 ? "end" : "middle";
    parts.push(`<path class="axis" d="M${x},${floor}v3"/>`, label(x, floor + 13, anchor, text));
  }
  return `<svg viewBox="0 0 ${WIDTH} ${floor + 16}" role="img">${parts.join("")}</svg>`;
}
