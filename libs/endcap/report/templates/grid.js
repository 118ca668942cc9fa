// A table that sorts, filters, shows all of its rows on request, and saves as CSV.

const MOST_ROWS_AT_ONCE = 10_000; // A browser takes seconds to lay out more.

function drawGrid(place, part, rows, view) {
  // A column says nothing if it is empty, or if it only repeats what the whole view is about.
  const fields = part.shown.filter((field) => rows.hasAny(field.column) && !(plan.subjects[field.link] in view.wanted));
  const body = html("tbody");
  const extent = html("span", { class: "note", role: "status" });
  const more = html("button", { type: "button", class: "more", onclick: showMore });
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows", oninput: fill });
  const headings = fields.map(heading);
  const firstRows = view.isSubject ? Math.min(rows.length, view.firstRows) : plan.first_rows;
  let inOrder = rows;
  let matching = rows;
  let limit = firstRows;

  function heading(field) {
    const cell = html("th", { scope: "col", class: kindOf(field) });
    cell.append(html("button", { type: "button", onclick: () => sort(field, cell) }, field.heading));
    return cell;
  }

  function sort(field, cell) {
    const before = cell.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : field.style === "text";
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    cell.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    inOrder = rows.sorted(field.column, ascending ? 1 : -1);
    fill();
  }

  function showMore() {
    const showsAll = limit >= matching.length;
    limit = showsAll ? plan.first_rows : limit + MOST_ROWS_AT_ONCE;
    fill();
    if (showsAll) more.scrollIntoView({ block: "nearest" });
  }

  function fill() {
    matching = withWords(inOrder, part.saved, wordsOf(filter.value));
    const shown = matching.numbers.slice(0, limit);
    const hiddenRows = matching.length - shown.length;
    body.replaceChildren(...shown.map((number) => html("tr", {}, fields.map((field) => cellOf(rows, number, field)))));
    extent.textContent = (hiddenRows ? `The first ${whole(shown.length)} of ` : "") + counted(matching.length, "row");
    more.hidden = matching.length <= plan.first_rows;
    if (hiddenRows > MOST_ROWS_AT_ONCE) more.textContent = `Show ${whole(MOST_ROWS_AT_ONCE)} more`;
    else more.textContent = hiddenRows ? "Show all" : "Show fewer";
  }

  const save = () => saveCsv(view.fileName(part), matching, part.saved);
  const explained = fields.filter((field) => field.meaning);
  const meanings = explained.map((field) => html("span", {}, html("b", {}, field.heading + ":"), ` ${field.meaning} `));
  const ranged = fields.find((field) => field.interval && rows.hasAny(field.interval.low));
  if (ranged) meanings.push(html("span", {}, `Ranges are ${ranged.interval.level} intervals.`));
  filter.hidden = rows.length <= plan.first_rows;
  fill();
  place.append(
    html(
      "div",
      { class: "grid wide" },
      part.title && html("h4", {}, part.title),
      html("table", {}, html("thead", {}, html("tr", {}, headings)), body),
      html("div", { class: "tools" }, extent, filter, more, html("button", { type: "button", onclick: save }, "Save as CSV")),
      meanings.length > 0 && html("p", { class: "note meanings" }, meanings),
    ),
  );
}

function kindOf(field) {
  return ["text", "day"].includes(field.style) ? field.style : "number";
}

function cellOf(rows, number, field) {
  const value = (column) => rows.value(column, number);
  const text = written(value(field.column), field.style);
  const id = field.link ? value(plan.subjects[field.link]) : null;
  const isInName = id === null || id === text || text.split(/[ ()]/).includes(id);
  const [low, high] = field.interval ? [value(field.interval.low), value(field.interval.high)] : [];
  const range = low !== high && between(low, high, field.style);
  const smallPrint = [range, field.below && value(field.below)].filter(Boolean).join(" · ");
  return html(
    "td",
    { class: kindOf(field), "data-heading": field.heading },
    id === null ? text : html("a", { href: addressOf(field.link, id) }, text),
    !isInName && [" ", html("span", { class: "id" }, id)],
    smallPrint && html("small", {}, smallPrint),
  );
}

// The rows in whose texts each of the words stands.
function withWords(rows, fields, words) {
  const names = fields.filter((field) => field.style === "text").map((field) => field.column);
  for (const word of words) {
    const holds = (text) => text !== null && folded(String(text)).includes(word);
    const texts = new Set(names.flatMap((name) => rows.columns[name].values.filter(holds)));
    const all = rows;
    rows = all.filter((number) => names.some((name) => texts.has(all.value(name, number))));
  }
  return rows;
}

function saveCsv(name, rows, fields) {
  const lines = [fields.map((field) => csvCell(field.heading)).join(",")];
  for (const number of rows.numbers) lines.push(fields.map((field) => csvCell(rows.value(field.column, number))).join(","));
  // The byte order mark tells Excel that the file is UTF-8.
  const address = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  html("a", { href: address, download: name + ".csv" }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run a text that begins like a formula.
  const text = /^\s*[=+\-@]/.test(value) ? "'" + value : value;
  return `"${text.replaceAll('"', '""')}"`;
}
