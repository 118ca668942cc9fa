// Lines, columns, layers and dots over a shared x. Pointing, or an arrow key, reads out one x and only its own values.

const MARGIN = { left: 44, right: 10, top: 16, bottom: 36 };
const A_DAY = 86_400_000;
const STACKED = ["layer", "block"];
const SYMBOLS = ["rings", "diamonds"];

function drawPlot(place, part, rows) {
  const frame = figure(place, part);
  const series = seriesOf(part, rows);
  const xs = [...new Set(series.flatMap((one) => one.points.map((point) => point.x)))].sort((a, b) => a - b);
  if (!xs.length) return frame.remove();

  const width = frame.clientWidth || 600;
  const scales = scalesOf(part, series, xs, width);
  const cursor = svg("line", { y1: MARGIN.top, y2: part.height - MARGIN.bottom, stroke: "#7b8794", visibility: "hidden" });
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${part.height}`, role: "img", tabindex: 0, "aria-label": `${part.title}. Arrow keys read it out.` },
    axes(part, scales, width),
    series.filter((one) => one.interval).map((one) => band(one, scales)),
    series.map((one) => svg("g", { "data-name": one.name, "data-colour": one.colour }, MARKS[one.kind](one, scales))),
    part.rules.map((rule) => dottedLine(rule, part, scales, width)),
    cursor,
  );
  filled(frame, {}, [legend(legendOf(series)), picture, note(part.note)]);

  const show = tip(frame, picture);
  let current = xs.length - 1;
  function readOut(number) {
    current = Math.min(Math.max(number, 0), xs.length - 1);
    const x = scales.x(xs[current]);
    filled(cursor, { x1: x, x2: x, visibility: "visible" }, []);
    show(x, MARGIN.top, linesAt(xs[current], part, series));
  }
  function pointAt(event) {
    const pointed = pointOf(event, picture).x;
    const distances = xs.map((x) => Math.abs(scales.x(x) - pointed));
    readOut(distances.indexOf(Math.min(...distances)));
  }
  function step(event) {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: xs.length }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    readOut(next);
  }
  const hideCursor = () => cursor.setAttribute("visibility", "hidden");
  const pointer = { onpointermove: pointAt, onpointerdown: pointAt, onpointerleave: hideCursor };
  filled(picture, { ...pointer, onkeydown: step, onfocus: () => readOut(current), onblur: hideCursor }, []);
}

function position(value, style) {
  return style === "day" ? Date.parse(value) : value;
}

// Each mark's points, in the order of x. A point lies between `base` and `y`; only layers have a base above 0.
function seriesOf(part, rows) {
  const records = rows.records().map((record) => ({ record, x: position(record[part.x.column], part.x.style) }));
  records.sort((one, other) => one.x - other.x);
  const groups = part.split_by ? rows.distinct(part.split_by) : [];
  const heights = new Map();

  function one(mark, own) {
    const points = own.filter(({ record }) => record[mark.column] !== null && record[mark.column] !== "");
    return { ...mark, points: points.map(({ record, x }) => point(mark, record, x)) };
  }
  function point(mark, record, x) {
    const value = record[mark.column];
    const base = STACKED.includes(mark.kind) ? (heights.get(x) ?? 0) : 0;
    const y = mark.kind === "flag" ? 0 : base + value;
    if (STACKED.includes(mark.kind)) heights.set(x, y);
    const [low, high] = mark.interval ? [record[mark.interval.low], record[mark.interval.high]] : [null, null];
    return { x, y, base, value, low, high, group: record[part.split_by] };
  }
  function split(mark) {
    if (!part.split_by || SYMBOLS.includes(mark.kind)) return [one(mark, records)];
    const ofGroup = (name) => records.filter(({ record }) => record[part.split_by] === name);
    return groups.map((name) => one({ ...mark, name, colour: part.colours[name] }, ofGroup(name)));
  }
  return part.marks.flatMap(split).filter(({ kind, points }) => points.some((p) => kind !== "block" || p.value >= 0.005));
}

function scalesOf(part, series, xs, width) {
  const gaps = xs.slice(1).map((x, before) => x - xs[before]);
  const gap = gaps.length ? Math.min(...gaps) : part.x.style === "day" ? A_DAY : 1;
  // Columns are as wide as the gap between two xs, and need half of it at either end.
  const hasWidth = xs.length === 1 || series.some(({ kind }) => kind === "columns" || kind === "block");
  const left = xs[0] - (hasWidth ? gap / 2 : 0);
  const right = xs.at(-1) + (hasWidth ? gap / 2 : 0);

  const heights = series.flatMap(({ points }) => points.flatMap(({ y, low, high }) => [y, low ?? y, high ?? y]));
  const bottom = heights.reduce((least, y) => Math.min(least, y), 0);
  const top = part.top ?? (1.08 * heights.reduce((most, y) => Math.max(most, y), 0) || 1);

  const across = (width - MARGIN.left - MARGIN.right) / (right - left);
  const up = (part.height - MARGIN.top - MARGIN.bottom) / (top - bottom);
  const x = (value) => Math.round(10 * (MARGIN.left + (value - left) * across)) / 10;
  const y = (value) => Math.round(10 * (MARGIN.top + (top - Math.min(value, top)) * up)) / 10;
  return { x, y, left, right, bottom, top, xs, columnWidth: gap * across };
}

// About `count` round numbers between two others.
function roundNumbers(low, high, count) {
  const least = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, number) => (first + number) * step || 0);
}

function axes(part, scales, width) {
  const label = (value, style) => (["share", "chance"].includes(style) ? percent(value) : compact(value));
  const floor = part.height - MARGIN.bottom;
  const room = Math.max(Math.floor(width / 110), 2);
  const every = Math.ceil(scales.xs.length / room);
  const isDay = part.x.style === "day";
  const days = scales.xs.filter((_, number) => number % every === Math.floor(every / 2));
  const xTicks = isDay ? days : roundNumbers(scales.left, scales.right, 1.5 * room);
  const yTicks = roundNumbers(scales.bottom, scales.top, Math.max(part.height / 55, 2));
  return [
    yTicks.map((value) => [
      svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: scales.y(value), y2: scales.y(value), stroke: "#e7ebee" }),
      svg("text", { x: MARGIN.left - 6, y: scales.y(value) + 4, "text-anchor": "end" }, label(value, part.y)),
    ]),
    xTicks.map((value) => {
      const text = isDay ? written(value, "day") : label(value, part.x.style);
      const x = scales.x(value);
      return [
        svg("line", { x1: x, x2: x, y1: floor, y2: floor + 4, stroke: "#7b8794" }),
        svg("text", { x, y: floor + 16, "text-anchor": x > width - 3 * text.length ? "end" : "middle" }, text),
      ];
    }),
    !isDay && svg("text", { x: (width + MARGIN.left) / 2, y: part.height - 3, "text-anchor": "middle" }, part.x.heading),
  ];
}

// The corners of a line through the points, as "x,y". Steps keep their height until the next x.
function corners(series, points, height, scales) {
  return points.flatMap((point, number) => {
    const corner = `${scales.x(point.x)},${scales.y(point[height])}`;
    const isStep = series.kind === "steps" && number > 0;
    return isStep ? [`${scales.x(point.x)},${scales.y(points[number - 1][height])}`, corner] : [corner];
  });
}

function area(series, points, below, above, scales) {
  return [...corners(series, points, above, scales), ...corners(series, points, below, scales).reverse()].join(" ");
}

function band(series, scales) {
  const points = series.points.filter(({ low, high }) => low !== null && high !== null);
  return svg("polygon", { points: area(series, points, "low", "high", scales), fill: series.colour, opacity: 0.16 });
}

function line(series, scales) {
  const points = corners(series, series.points, "y", scales).join(" ");
  if (series.points.length === 1) return MARKS.dots(series, scales);
  return svg("polyline", { points, fill: "none", stroke: series.colour, "stroke-width": 1.8, "stroke-linejoin": "round" });
}

function columns(series, scales, share) {
  const width = share * scales.columnWidth;
  const outline = ({ x, y, base }) => `M${scales.x(x) - width / 2},${scales.y(base)}V${scales.y(y)}h${width}V${scales.y(base)}z`;
  return svg("path", { d: series.points.map(outline).join(""), fill: series.colour });
}

function symbols(series, scales, shape) {
  return series.points.map((point) => shape(scales.x(point.x), scales.y(point.y), series.colour));
}

const MARKS = {
  line,
  steps: line,
  columns: (series, scales) => columns(series, scales, 0.8),
  block: (series, scales) => columns(series, scales, 1.02),
  layer: (series, scales) => svg("polygon", { points: area(series, series.points, "base", "y", scales), fill: series.colour }),
  dots: (series, scales) => symbols(series, scales, (cx, cy, fill) => svg("circle", { cx, cy, r: 2, fill })),
  rings: (series, scales) =>
    symbols(series, scales, (cx, cy, stroke) => svg("circle", { cx, cy, r: 5, fill: "white", stroke, "stroke-width": 1.5 })),
  diamonds: (series, scales) => symbols(series, scales, (x, y, fill) => svg("path", { d: `M${x},${y - 5}l5,5l-5,5l-5,-5z`, fill })),
  flag: (series, scales) => symbols(series, scales, (x, _, fill) => svg("path", { d: `M${x - 5},2h10l-5,10z`, fill })),
};

function dottedLine(rule, part, scales, width) {
  const look = { stroke: "#56616c", "stroke-dasharray": "2 3" };
  if (rule.y !== null) {
    const y = scales.y(rule.y);
    const across = svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y, y2: y, ...look });
    return [across, svg("text", { x: MARGIN.left + 4, y: y - 4 }, rule.label)];
  }
  const at = position(rule.x, part.x.style);
  if (at < scales.left || at >= scales.right) return null;
  const x = scales.x(at);
  const upright = svg("line", { x1: x, x2: x, y1: MARGIN.top, y2: part.height - MARGIN.bottom, ...look });
  return [upright, svg("text", { x, y: MARGIN.top - 4, "text-anchor": x > width / 2 ? "end" : "start" }, rule.label)];
}

function legendOf(series) {
  const banded = series.find((one) => one.interval);
  return banded ? [...series, { kind: "band", colour: banded.colour, name: `${banded.interval.level} interval` }] : series;
}

function linesAt(x, part, series) {
  const where = written(x, part.x.style);
  const lines = [html("b", {}, part.x.style === "day" ? where : `${part.x.heading}: ${where}`)];
  for (const one of series) {
    for (const point of one.points.filter((point) => point.x === x)) {
      if (one.kind === "block" && point.value < 0.005) continue;
      const name = SYMBOLS.includes(one.kind) && point.group ? `${one.name}, ${point.group}` : one.name;
      const value = one.kind === "flag" ? point.value : written(point.value, part.y);
      const range = between(point.low, point.high, part.y);
      lines.push([swatch(one.kind, one.colour), `${name}: ${value}${range && ` (${range})`}`]);
    }
  }
  return lines;
}
