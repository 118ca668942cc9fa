// One item's hexagon map, with its best sites by number. It needs no tiles, and so fetches nothing.

const SHADES = ["#e9f5ec", "#c3e5d2", "#92d0ba", "#5cb5a4", "#2b948d", "#127072", "#0a4650"];
const NO_FIGURE = "#d3d6da";
const SITE = "#b8431a";
const SITE_RADIUS = 9;
const MOST_SITES = 30;
const TALLEST_MAP = 520;

async function drawMap(place, part, rows, view) {
  const sites = (await table(part.sites)).where(view.wanted).records().slice(0, MOST_SITES);
  const frame = figure(place, part);
  const { project, width, height } = projection(part.land.hexagons.flat(), frame.clientWidth || 600);
  const outline = (ring) => `M${ring.map(project).join("L")}z`;

  const cells = rows.records();
  for (const cell of cells) {
    const ring = part.land.hexagons[cell.hexagon];
    cell.outline = outline(ring);
    cell.middle = [0, 1].map((axis) => ring.reduce((sum, corner) => sum + corner[axis], 0) / ring.length);
    cell.at = project(cell.middle);
  }
  const { colourOf, key } = shading(cells.map((cell) => cell.sales).filter((sales) => sales !== null));
  const areas = [...SHADES, NO_FIGURE].map((fill) => {
    const d = cells.filter((cell) => colourOf(cell.sales) === fill).map((cell) => cell.outline).join("");
    return d && svg("path", { d, fill, stroke: "white", "stroke-width": 0.3 });
  });
  const dot = ({ at: [cx, cy] }) => svg("circle", { cx, cy, r: 1.8, fill: "#1b2733", stroke: "white", "stroke-width": 0.6 });
  const name = ({ name, at }) => svg("text", { class: "region", transform: `translate(${project(at)})`, "text-anchor": "middle" }, name);
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", class: "map", "aria-label": part.title + ". The table lists its numbered sites." },
    areas,
    svg("path", { d: part.land.regions.map(outline).join(""), fill: "none", stroke: "#1b2733", "stroke-width": 0.8 }),
    cells.filter((cell) => cell.observed).map(dot),
    part.land.names.map(name),
    numbered(sites, project, width, height),
  );
  const others = [
    cells.some((cell) => cell.sales === null) && { kind: "block", colour: NO_FIGURE, name: "Unlike any store's area" },
    cells.some((cell) => cell.observed) && { kind: "dots", colour: "#1b2733", name: "Sold here today" },
    sites.length > 0 && { kind: "dots", colour: SITE, name: "A new site, by its number" },
  ];
  filled(frame, {}, [picture, legend([...key, ...others.filter(Boolean)]), note(part.note)]);

  const show = tip(frame, picture);
  function pointAt(event) {
    const { x, y } = pointOf(event, picture);
    const distance = ({ at }) => Math.hypot(at[0] - x, at[1] - y);
    const cell = cells.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    const sales = `${written(cell.sales, "money")} a week (${between(cell.low, cell.high, "money")})`;
    const where = `${cell.middle[1].toFixed(3)}, ${cell.middle[0].toFixed(3)}`;
    show(...cell.at, [html("b", {}, cell.sales === null ? "No figure" : sales), where]);
  }
  filled(picture, { onpointermove: pointAt, onpointerdown: pointAt }, []);
}

// Equirectangular, true to scale at the land's middle latitude.
function projection(points, width) {
  const bound = (axis, pick) => points.reduce((most, point) => pick(most, point[axis]), points[0][axis]);
  const [west, east, south, north] = [bound(0, Math.min), bound(0, Math.max), bound(1, Math.min), bound(1, Math.max)];
  const squeeze = Math.cos((Math.PI * (south + north)) / 360);
  const margin = SITE_RADIUS + 1;
  const scale = Math.min((width - 2 * margin) / ((east - west) * squeeze), TALLEST_MAP / (north - south));
  const left = (width - (east - west) * squeeze * scale) / 2;
  const tenths = (value) => Math.round(10 * value) / 10;
  const project = ([lon, lat]) => [tenths(left + (lon - west) * squeeze * scale), tenths(margin + (north - lat) * scale)];
  return { project, width, height: Math.ceil((north - south) * scale + 2 * margin) };
}

// On a log scale, since a town sells many times what the land around it does.
function shading(sales) {
  if (!sales.length) return { colourOf: () => NO_FIGURE, key: [] };
  const least = Math.max(Math.min(...sales), 0.01);
  const ratio = Math.max(Math.max(...sales) / least, 1.0001) ** (1 / SHADES.length);
  const shade = (value) => Math.floor(Math.log(Math.max(value, least) / least) / Math.log(ratio));
  return {
    colourOf: (value) => (value === null ? NO_FIGURE : SHADES[Math.min(shade(value), SHADES.length - 1)]),
    key: SHADES.map((colour, number) => ({ kind: "block", colour, name: compact(least * ratio ** number) + "+" })),
  };
}

// A number that would cover a better site's moves outwards along a spiral, and keeps a line to its place.
function numbered(sites, project, width, height) {
  const taken = [];
  const isInside = (value, size) => value >= SITE_RADIUS && value <= size - SITE_RADIUS;
  const isFree = ([x, y]) => isInside(x, width) && isInside(y, height) && taken.every(([a, b]) => Math.hypot(a - x, b - y) > 2 * SITE_RADIUS);
  const lines = [];
  const numbers = sites.map((site) => {
    const [x1, y1] = project([site.lon, site.lat]);
    const spiral = Array.from({ length: 200 }, (_, turn) => [x1 + 0.6 * turn * Math.cos(turn), y1 + 0.6 * turn * Math.sin(turn)]);
    const [x2, y2] = spiral.find(isFree) ?? spiral[0];
    taken.push([x2, y2]);
    lines.push(svg("line", { x1, y1, x2, y2, stroke: SITE }), svg("circle", { cx: x1, cy: y1, r: 2, fill: SITE }));
    const disc = svg("circle", { r: SITE_RADIUS, fill: SITE, stroke: "white" });
    return svg("g", { class: "site", transform: `translate(${x2},${y2})` }, disc, svg("text", { y: 4, "text-anchor": "middle" }, String(site.rank)));
  });
  return [lines, numbers];
}
