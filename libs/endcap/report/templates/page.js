// Panels, and the addresses that lead to them:
//   #store=12                           all about one store; likewise product, category and market
//   #marketing_mix&market=East          a section, with a choice made in it

const MOST_OPTIONS = 3000;
const SUBJECT_ROWS = { store: 500, product: 25, category: 25, market: 25 };
const DRAW = { Grid: drawGrid, Plot: drawPlot, Bars: drawBars, HeatMap: drawHeatMap, Map: drawMap, Sentences: drawSentences };
const THE_REST = "endcap report --store, --category or --market gives the rest.";
const TITLE = document.title;

let plan;

function addressOf(kind, id) {
  return "#" + new URLSearchParams([[kind, id]]);
}

// The subject or the section that the address names, and the choices made there.
function address() {
  const [[first, id] = ["", ""], ...choices] = new URLSearchParams(location.hash.slice(1));
  const subject = Object.hasOwn(plan.subjects, first) ? { kind: first, id } : null;
  return { subject, section: subject ? null : first, choices: new Map(choices) };
}

function remember(job, column, value) {
  const { subject, section, choices } = address();
  const kept = new URLSearchParams(subject || section === job ? [...choices] : []);
  kept.set(column, value);
  history.replaceState(null, "", `${subject ? addressOf(subject.kind, subject.id) : "#" + job}&${kept}`);
}

// Fills a panel's element, which has its header already. In a subject's view it shows that subject's rows alone.
async function drawPanel(element, job, panel, subject) {
  const narrowed = subject ? { [plan.subjects[subject.kind]]: subject.id } : {};
  const header = element.querySelector("header");
  const parts = html("div", { class: "parts" });
  const selector = panel.choice && (await selectorOf(job, panel, narrowed));
  const tables = await Promise.all(panel.parts.map((part) => table(part.rows)));

  async function drawParts() {
    const choice = selector?.value ? { [panel.choice.column]: selector.value } : {};
    const wanted = { ...narrowed, ...choice };
    const view = {
      wanted,
      isSubject: Boolean(subject),
      firstRows: SUBJECT_ROWS[subject?.kind],
      fileName: (part) => [part.title || panel.title, ...Object.values(wanted)].join(" ").replace(/[^\p{L}\p{N}]+/gu, "-"),
    };
    const cuts = new Set();
    parts.replaceChildren();
    for (const [number, part] of panel.parts.entries()) {
      const rows = tables[number].where(wanted);
      const { title, left_out } = plan.rows[part.rows];
      if (rows.length) await DRAW[part.type](parts, part, rows, view);
      if (left_out && (!rows.length || part.type === "Grid")) cuts.add(`${title}: ${left_out} ${THE_REST}`);
    }
    parts.append(...[...cuts].map((text) => html("p", { class: "wide notice" }, text)));
  }

  header.querySelector("label")?.remove();
  if (selector && !(panel.choice.column in narrowed)) {
    header.append(html("label", {}, panel.choice.label, selector));
    selector.addEventListener("change", () => {
      remember(job, panel.choice.column, selector.value);
      drawParts();
    });
  }
  element.replaceChildren(header, parts);
  await drawParts();
}

// Each of a panel's tables, once.
function rowsOf(panel, narrowed) {
  const numbers = new Set(panel.parts.map((part) => part.rows));
  return Promise.all([...numbers].map(async (number) => (await table(number)).where(narrowed)));
}

async function selectorOf(job, panel, narrowed) {
  const { column, everything, label } = panel.choice;
  const labels = new Map();
  const labelColumn = column === "store_id" ? "store_name" : column;
  for (const rows of await rowsOf(panel, narrowed)) {
    for (const number of rows.firstOfEach(column).numbers) {
      labels.set(rows.value(column, number), rows.value(labelColumn, number));
    }
  }

  const { subject, section, choices } = address();
  const asked = subject || section === job ? choices.get(column) : undefined;
  const values = [...labels.keys()].filter((value, place) => place < MOST_OPTIONS || value === asked);
  if (everything) values.sort((one, other) => byName(labels.get(one), labels.get(other)));
  const options = values.map((value) => html("option", { value, selected: value === asked ? "" : null }, labels.get(value)));
  const first = everything && html("option", { value: "" }, everything);
  const others = labels.size > values.length && html("option", { disabled: "" }, "The search finds the others");
  return html("select", { autocomplete: "off", "aria-label": label }, first, options, others);
}

// A panel at a time, so that the top of the page can be read and scrolled meanwhile.
async function drawSection(job) {
  for (const element of document.getElementById(job).querySelectorAll("[data-panel]")) {
    await drawPanel(element, job, plan.panels[job][element.dataset.panel], null);
  }
}

async function tellsOf(panel, column, id) {
  const hasColumn = panel.parts.every((part) => plan.rows[part.rows].columns.includes(column));
  return hasColumn && (await rowsOf(panel, { [column]: id })).some((rows) => rows.length);
}

async function drawSubject(place, subject) {
  const column = plan.subjects[subject.kind];
  const index = await table("index");
  const name = index.where(subject).values("name")[0];
  const title = html("h1", { tabindex: -1 }, name ?? subject.id);
  const back = html("a", { href: "#week", class: "back note" }, "← The whole report");
  const kicker = html("p", { class: "kicker" }, `${subject.kind[0].toUpperCase()}${subject.kind.slice(1)} ${name === subject.id ? "" : subject.id}`);
  const cuts = document.getElementById("left-out");
  place.replaceChildren(html("section", { class: "top" }, back, kicker, title));
  document.title = `${title.textContent} · ${TITLE}`;
  if (name === undefined) return place.append(html("p", { class: "notice" }, `This report has nothing about that ${subject.kind}.`));

  for (const [job, panels] of Object.entries(plan.panels)) {
    const own = [];
    for (const panel of panels) {
      if (await tellsOf(panel, column, subject.id)) own.push(panel);
    }
    if (!own.length) continue;
    const header = (panel) => html("header", {}, html("div", {}, html("h2", {}, panel.title), note(panel.note)));
    const elements = own.map((panel) => html("div", { class: panel.wide ? "panel wide" : "panel" }, header(panel)));
    const heading = document.querySelector(`#${job} .heading`).cloneNode(true);
    place.append(html("section", { class: "job" }, heading, html("div", { class: "panels" }, elements)));
    for (const [number, panel] of own.entries()) await drawPanel(elements[number], job, panel, subject);
  }
  if (cuts) place.append(html("div", { class: "notice" }, [...cuts.cloneNode(true).childNodes]));
}

const drawnSections = new Set();

async function follow(moveThere) {
  const { subject, section, choices } = address();
  const place = document.getElementById("subject");
  place.hidden = !subject;
  document.getElementById("whole").hidden = Boolean(subject);
  if (subject) {
    await drawSubject(place, subject);
  } else {
    document.title = TITLE;
    place.replaceChildren();
    if (choices.size) drawnSections.delete(section);
    for (const job of Object.keys(plan.panels).filter((job) => !drawnSections.has(job))) {
      await drawSection(job);
      drawnSections.add(job);
    }
  }
  const target = subject ? place : section && document.getElementById(section);
  if (moveThere && target) {
    target.querySelector("[tabindex='-1']")?.focus({ preventScroll: true });
    const chosen = !subject && choices.size > 0 && target.querySelector("option[selected]")?.closest(".panel");
    (chosen || target).scrollIntoView();
  }
}

// One drawing ends before the next begins. The body says when none is waiting.
let drawing = unpack("plan").then(({ json }) => (plan = json));

function redraw(moveThere) {
  delete document.body.dataset.drawn;
  const mine = drawing.then(() => follow(moveThere)).catch(reportError);
  drawing = mine;
  mine.then(() => drawing === mine && (document.body.dataset.drawn = "all"));
}

// Pictures are drawn to the screen's width. Smaller changes, such as a scroll bar's, only scale them.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (Math.abs(innerWidth / drawnWidth - 1) < 0.25 || matchMedia("print").matches) return;
  drawnWidth = innerWidth;
  drawnSections.clear();
  redraw(false);
});
addEventListener("hashchange", () => redraw(true));
startSearch();
redraw(true);
