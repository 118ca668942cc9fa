// The pictures that are plain markup, with every figure printed: bars, a heat map, and sentences.

function drawBars(place, part, rows) {
  const { column, style, interval, below } = part.value;
  const records = rows.records().filter((record) => record[column] !== null);
  if (!records.length) return;
  const ends = records.flatMap((record) => (interval ? [record[interval.low], record[interval.high]] : [record[column]]));
  const least = Math.min(...ends, 0);
  const span = Math.max(...ends, 1.2 * (part.rule ?? 0)) - least || 1;
  const at = (value) => (100 * (value - least)) / span;
  const piece = (kind, from, to) => html("i", { class: kind, style: `left: ${at(from)}%;` + (to === undefined ? "" : `width: ${at(to) - at(from)}%`) });

  function row(record) {
    const value = record[column];
    const [low, high] = interval ? [record[interval.low], record[interval.high]] : [];
    const range = interval && html("span", { class: "note" }, ` (${between(low, high, style)})`);
    const remark = below && record[below] && html("span", { class: "note" }, " · " + record[below]);
    const pieces = interval ? [piece("whisker", low, high), piece("dot", value)] : [piece("filled", 0, value)];
    return html(
      "li",
      { style: "--colour: " + part.colours[record[part.colour_by]] },
      html("p", {}, html("span", {}, record[part.label], remark), html("span", { class: "sum" }, html("b", {}, written(value, style)), range)),
      html("div", { class: "track" }, pieces, part.rule !== null && piece("rule", part.rule)),
    );
  }

  const kinds = rows.distinct(part.colour_by).map((name) => ({ kind: "block", colour: part.colours[name], name }));
  const list = html("ul", { class: "bars" }, records.map(row));
  filled(figure(place, part), {}, [part.colour_by !== part.label && legend(kinds), list, note(part.note)]);
}

function drawHeatMap(place, part, rows) {
  const [downs, acrosses] = part.bands;
  const most = Math.max(...rows.values(part.value.column), 1);

  function cell(down, across) {
    const value = rows.where({ [part.down.column]: down, [part.across.column]: across }).values(part.value.column)[0] ?? 0;
    const depth = 0.05 + 0.75 * Math.sqrt(value / most);
    return html("td", { style: `background: rgba(47, 174, 158, ${depth})` }, value < 10_000 ? whole(value) : compact(value));
  }

  const head = html("tr", {}, html("th"), acrosses.map((across) => html("th", { scope: "col" }, across)));
  const body = downs.map((down) => html("tr", {}, html("th", { scope: "row" }, down), acrosses.map((across) => cell(down, across))));
  const key = `${part.value.heading}. Down: ${part.down.heading}. Across: ${part.across.heading}.`;
  filled(figure(place, part), {}, [html("table", { class: "heat" }, head, body), note(key)]);
}

function drawSentences(place, part, rows) {
  for (const text of rows.distinct(part.column).filter(Boolean)) {
    place.append(html("p", { class: part.warning ? "wide notice" : "wide" }, text));
  }
}
