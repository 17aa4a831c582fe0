// Plots any two columns of the rows that pass the filter.

const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255"];
const INK = "#1a1a1a";
const PLOT_HEIGHT = 280;
const LINE_HEIGHT = 17;

/** Adds an SVG element to `parent`. */
function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function range(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function roundTicks(low, high) {
  const rough = (high - low) / 7;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const ticks = Array.from({ length: 8 }, (_, index) => (Math.ceil(low / step) + index) * step);
  return ticks.filter((tick) => tick <= high);
}

function logTicks(low, high) {
  if (high - low < 1) return roundTicks(10 ** low, 10 ** high);
  const factors = high - low < 2.5 ? [1, 2, 5] : [1];
  const exponents = Array.from({ length: Math.ceil(high - low) + 2 }, (_, index) => Math.floor(low) + index);
  const ticks = exponents.flatMap((exponent) => factors.map((factor) => factor * 10 ** exponent));
  return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
}

function levelsOf(column, shown) {
  const inOrder = column.isNumeric ? shown.toSorted((a, b) => column.number(a) - column.number(b)) : shown;
  const levels = [...new Set(inOrder.map(column.text))];
  return column.isNumeric ? levels : levels.sort(collator.compare);
}

/** `at` gives a row's place from 0 to 1, moved by some `deviations`. Each tick is a place and a label. */
function scaleFor(column, shown, isLog) {
  const levels = levelsOf(column, shown);
  if (!column.isNumeric) {
    const places = new Map(levels.map((level, index) => [level, (index + 0.5) / levels.length]));
    return { at: (row) => places.get(column.text(row)), ticks: levels.map((level) => [places.get(level), level]) };
  }
  const transform = isLog ? Math.log10 : (value) => value;
  const moved = (row, deviations) => column.number(row) + deviations * column.deviation(row);
  const reach = shown.flatMap((row) => [-1, 0, 1].map((deviations) => transform(moved(row, deviations))));
  const [least, most] = range(reach.filter(Number.isFinite));
  const margin = 0.05 * (most - least || Math.abs(most) || 1);
  const [low, high] = [least - margin, most + margin];
  const place = (value) => Math.max((transform(value) - low) / (high - low) || 0, 0);

  const isFewSettings = column.heading.matches(".label") && levels.length <= 12;
  const level = (text) => [place(column.number(shown.find((row) => column.text(row) === text))), text];
  const round = (value) => [place(value), String(Number(value.toPrecision(10)))];
  const ticks = isFewSettings ? levels.map(level) : (isLog ? logTicks : roundTicks)(low, high).map(round);
  return { at: (row, deviations = 0) => place(moved(row, deviations)), ticks };
}

/** A colour for each value if they are few, and otherwise shades from the lowest to the highest. */
function coloursFor(column, shown) {
  if (!column) return { of: () => PALETTE[0], legend: [] };
  const isSet = (row) => column.text(row) !== "";
  const levels = levelsOf(column, rows.filter(isSet));
  const places = new Map(levels.map((level, index) => [level, index]));
  const isFew = levels.length <= PALETTE.length;
  const shade = (part) => `rgb(${[240 - 225 * part, 175 - 125 * part, 30 + 110 * part].map(Math.round)})`;
  const colour = (level) => {
    if (level === "") return "#9a9a9a";
    return isFew ? PALETTE[places.get(level)] : shade(places.get(level) / (levels.length - 1));
  };
  const present = new Set(shown.map(column.text));
  const samples = [0, 0.25, 0.5, 0.75, 1].map((part) => levels[Math.round(part * (levels.length - 1))]);
  const named = [...(isFew ? levels.filter((level) => present.has(level)) : samples), ...(present.has("") ? [""] : [])];
  const legend = named.map((level) => [colour(level), level || "unset"]);
  return { of: (row) => colour(column.text(row)), legend: [["none", `${column.name}:`], ...legend] };
}

/** Sets entries of a colour and a text in lines, from `top` down. Gives the y at which they end. */
function flow(svg, entries, top, width) {
  let [x, y] = [4, top];
  for (const [colour, text] of entries) {
    const label = add(svg, "text", {}, text);
    const indent = colour === "none" ? 0 : 14;
    const length = indent + label.getComputedTextLength();
    if (x > 4 && x + length > width) [x, y] = [4, y + LINE_HEIGHT];
    if (indent) add(svg, "path", { d: `M${x} ${y + 4}h9v9h-9z`, fill: colour });
    label.setAttribute("x", x + indent);
    label.setAttribute("y", y + 13);
    x += length + 14;
  }
  return entries.length ? y + LINE_HEIGHT : top;
}

const isFinished = (row) => row.element.matches(".done");

function describe(row) {
  const known = columns.filter((column) => column.text(row));
  return known.map((column) => `${column.name}: ${column.text(row)}`).join("\n");
}

/** Says which rows the picture lacks, and which are not to be trusted. */
function remarks(shown) {
  const lacking = visibleRows.length - shown.length;
  const sentences = [
    shown.length < rows.length && `Shows ${shown.length} of ${rows.length} rows.`,
    visibleRows.length < rows.length && `Filter: ${byId("filter").value}.`,
    lacking > 0 && `${lacking} have no value on these scales.`,
    !shown.every(isFinished) && "Hollow dots did not finish on every seed.",
  ];
  return sentences.filter(Boolean).map((sentence) => ["none", sentence]);
}

function drawPlot() {
  const [x, y, colour] = ["x", "y", "colour"].map((id) => columns[byId(id).value]);
  const [xIsLog, yIsLog] = ["x-log", "y-log"].map((id) => byId(id).checked);
  const fits = (row, column, isLog) => column.text(row) !== "" && !(isLog && column.number(row) <= 0);
  const shown = visibleRows.filter((row) => fits(row, x, xIsLog) && fits(row, y, yIsLog));
  const width = byId("plot").clientWidth;
  byId("plot").replaceChildren();
  const svg = add(byId("plot"), "svg", { width, fill: INK, "font-family": "Helvetica, Arial, sans-serif", "font-size": 12 });
  add(svg, "rect", { width: "100%", height: "100%", fill: "#fff" });
  const colours = coloursFor(colour, shown);
  const end = shown.length ? drawAxesAndMarks(svg, width, shown, [x, xIsLog], [y, yIsLog], colours) : 0;
  const height = flow(svg, remarks(shown), flow(svg, colours.legend, end, width), width) + 4;
  svg.setAttribute("height", height);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

/** Gives the y at which the axes' labels end. */
function drawAxesAndMarks(svg, width, shown, [x, xIsLog], [y, yIsLog], colours) {
  const [xScale, yScale] = [scaleFor(x, shown, xIsLog), scaleFor(y, shown, yIsLog)];
  const [top, bottom, right] = [10, 10 + PLOT_HEIGHT, width - 16];
  const yOf = (place) => bottom - place * PLOT_HEIGHT;
  const rule = (d, stroke) => add(svg, "path", { d, stroke, fill: "none" });
  const yTicks = yScale.ticks.filter((_, index) => index % Math.ceil(yScale.ticks.length / 18) === 0);
  const yLabels = yTicks.map(([place, text]) => add(svg, "text", { y: yOf(place) + 4, "text-anchor": "end" }, text));
  const left = Math.min(32 + range(yLabels.map((label) => label.getComputedTextLength()))[1], width / 2);
  const xOf = (place) => left + place * (right - left);
  for (const label of yLabels) label.setAttribute("x", left - 6);
  for (const [place] of yTicks) rule(`M${left} ${yOf(place)}H${right}`, "#e6e6e6");
  rule(`M${left} ${top}V${bottom}H${right}`, INK);

  // A label that would touch the one before is dropped.
  let taken = -Infinity;
  for (const [place, text] of xScale.ticks) {
    if (xOf(place) < taken) continue;
    const label = add(svg, "text", { x: xOf(place), y: bottom + 18, "text-anchor": "middle" }, text);
    const half = label.getComputedTextLength() / 2;
    const middle = Math.min(xOf(place), width - half);
    rule(`M${xOf(place)} ${bottom}v4`, INK);
    label.setAttribute("x", middle);
    if (middle - half < taken) label.remove();
    else taken = middle + half + 6;
  }
  add(svg, "text", { x: (left + right) / 2, y: bottom + 37, "text-anchor": "middle" }, x.name);
  add(svg, "text", { transform: `translate(14 ${top + PLOT_HEIGHT / 2}) rotate(-90)`, "text-anchor": "middle" }, y.name);

  for (const row of shown) {
    const [cx, fill] = [xOf(xScale.at(row)), colours.of(row)];
    if (y.deviation(row) > 0) rule(`M${cx} ${yOf(yScale.at(row, -1))}V${yOf(yScale.at(row, 1))}`, fill);
    const paint = isFinished(row) ? { fill, "fill-opacity": 0.8 } : { fill: "#fff", stroke: fill };
    const dot = add(svg, "circle", { cx, cy: yOf(yScale.at(row)), r: 3.8, ...paint });
    dot.addEventListener("pointerenter", () => add(dot, "title", {}, describe(row)), { once: true });
  }
  return bottom + 46;
}

function setUpPlot() {
  const plottable = columns.filter((column) => column.name !== "Runs" && column.name !== "95% interval");
  byId("colour").add(new Option("none", ""));
  for (const id of ["x", "y", "colour"]) {
    const select = byId(id);
    for (const column of plottable) {
      select.add(new Option(column.name, columns.indexOf(column), false, column.heading.dataset.role === id));
    }
    const chooseScale = () => {
      if (id !== "colour") byId(`${id}-log`).checked = "log" in columns[select.value].heading.dataset;
    };
    select.addEventListener("input", chooseScale);
    chooseScale();
  }
  // This hears of each input after the control's own listener has.
  byId("explorer").addEventListener("input", drawPlot);
  window.addEventListener("resize", drawPlot);
  byId("save").addEventListener("click", () => {
    const text = new XMLSerializer().serializeToString(byId("plot").firstChild);
    byId("save").href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  });
  byId("explorer").hidden = false;
  drawPlot();
}

if (rows.length > 1) setUpPlot();
