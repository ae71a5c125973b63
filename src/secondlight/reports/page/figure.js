// One object's panels, as SVG at the size of their place on the page.

const bytes = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer;

function halfFloats(text, unit) {
  return Array.from(new Uint16Array(bytes(text)), (bits) => {
    const exponent = (bits >> 10) & 31, fraction = (bits & 1023) / 1024;
    const size = exponent === 31 ? NaN : (fraction + (exponent ? 1 : 0)) * 2 ** ((exponent || 1) - 15);
    return unit * (bits >> 15 ? -size : size);
  });
}

function shape(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function axis([low, high], from, to, log, count) {
  const scale = log ? Math.log10 : (value) => value;
  const at = (value) => from + ((to - from) * (scale(value) - scale(low))) / (scale(high) - scale(low));
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(log ? low : rough));
  const step = power * ([1, 2, 5, 10].find((n) => n * power >= rough) ?? 1);
  const ticks = log
    ? Array.from({ length: 12 }, (_, n) => (high / low > 300 ? [1] : [1, 2, 5]).map((m) => m * power * 10 ** n)).flat()
    : Array.from({ length: 12 }, (_, n) => (Math.ceil(low / step) + n) * step);
  return { at, from, to, ticks: ticks.filter((t) => t >= low && t <= high) };
}

const stroke = (role) => ({ stroke: STYLES[role][0], "stroke-dasharray": STYLES[role][1].join(" "), "stroke-width": 1.4 });
const triangle = (x, y) => `M${x - 4} ${y - 3}h8l-4 7z`;
const DOTS = { "stroke-width": 5, "stroke-linecap": "round" };

function drawFigure(parent, { panels }) {
  parent.style.setProperty("--panels", panels.length);
  const { clientWidth: width, clientHeight: height } = parent;
  const svg = shape(parent, "svg", { width, height, role: "img", "aria-label": "The data and the models" });
  let [x, y] = [60, 10];
  for (const [role, name] of panels.at(-1).legend) {
    const length = 40 + 6.4 * name.length;
    if (x + length > width) [x, y] = [60, y + 16];
    shape(svg, "path", { d: role === "limit" ? triangle(x + 11, y) : `M${x} ${y}h22`, fill: "none", ...stroke(role) });
    shape(svg, "text", { x: x + 26, y: y + 4 }, name);
    x += length;
  }
  const isStacked = height > 0.9 * width, top = y + 8;
  const size = isStacked ? [width, (height - top) / panels.length] : [width / panels.length, height - top];
  panels.forEach((panel, n) => {
    const transform = isStacked ? `translate(0 ${top + n * size[1]})` : `translate(${n * size[0]} ${top})`;
    drawPanel(shape(svg, "g", { transform, class: "panel" }), panel, ...size);
  });
}

function drawPanel(group, panel, width, height) {
  const x = Array.from(new Float32Array(bytes(panel.x))), unit = panel.y_limits[1] / 1e3;
  const across = axis(panel.x_limits, 60, width - 10, panel.is_log, width / 90);
  const foot = height - 36, split = 0.75 * foot, head = 40;
  const label = (value) => (value && Math.abs(value) < 1e-3 ? value.toExponential(0) : String(+value.toPrecision(4)));
  const text = (px, py, words, more = {}) => shape(group, "text", { x: px, y: py, "text-anchor": "middle", ...more }, words);

  function frame(up, title) {
    const box = { x: across.from, y: up.to, width: across.to - across.from, height: up.from - up.to };
    const clipped = shape(group, "svg", { ...box, viewBox: Object.values(box).join(" ") });
    for (const [start, end] of panel.shaded)
      shape(clipped, "rect", { ...box, x: across.at(start), width: across.at(end) - across.at(start), fill: "#f2f2f2" });
    shape(group, "rect", { ...box, fill: "none", stroke: "#888" });
    for (const tick of up.ticks) text(box.x - 4, up.at(tick) + 4, label(tick), { "text-anchor": "end" });
    text(-(up.from + up.to) / 2, 12, title, { transform: "rotate(-90)" });
    const at = (value) => (value <= 0 && panel.is_log && up.to === head ? height : up.at(value));
    const path = (steps, attributes) =>
      shape(clipped, "path", { d: x.map((value, n) => steps(across.at(value), n)).filter((d) => !d.includes("NaN")).join(""), fill: "none", ...attributes });
    return {
      line: (y, attributes) => path((px, n) => `${Number.isFinite(y[n - 1]) ? "L" : "M"}${px} ${at(y[n])}`, attributes),
      limits: (y, attributes) => path((px, n) => triangle(px, at(y[n])), attributes),
      bars: (y, error, attributes) => path((px, n) => `M${px} ${at(y[n] - error[n])}V${at(y[n] + error[n])}`, attributes),
    };
  }

  const flux = frame(axis(panel.y_limits, split, head, panel.is_log, 6), panel.labels[1]), zero = x.map(() => 0);
  panel.legend.forEach(([role], n) => {
    const values = halfFloats(panel.curves[n], unit);
    if (role === "limit") return flux.limits(values, stroke(role));
    if (!panel.is_log || role !== "data") return flux.line(values, stroke(role));
    flux.bars(values, halfFloats(panel.error, unit), stroke(role));
    flux.bars(values, zero, { ...stroke(role), ...DOTS });
  });
  for (const [place, name] of panel.named) {
    shape(group, "path", { d: `M${across.at(place)} ${head}v5`, stroke: "#666" });
    text(3 - head, across.at(place) + 4, name, { transform: "rotate(-90)", "text-anchor": "start", "font-size": 10.5, fill: "#555" });
  }

  const left = frame(axis([-panel.reach, panel.reach], foot, split + 10, false, 3), panel.labels[2]);
  const [error, single, pair] = panel.residuals.map((values) => halfFloats(values, panel.reach));
  left.bars(zero, error, { stroke: "#ddd", "stroke-width": panel.is_log ? 4 : (across.to - across.from) / x.length + 0.5 });
  left.line(single, stroke("single"));
  left.line(pair, stroke("pair"));
  for (const tick of across.ticks) text(across.at(tick), foot + 14, label(tick));
  text((across.from + across.to) / 2, foot + 30, panel.labels[0]);
}
