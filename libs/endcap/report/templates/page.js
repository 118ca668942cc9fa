"use strict";

const read = (script) => script && JSON.parse(script.textContent);
const template = read(document.getElementById("look"));

// The maps of a panel share their outlines, and a trace names those that it draws.
function outlined(trace, shapes) {
  const along = (axis) => trace.meta.shapes.flatMap((number) => [...shapes[number][axis], null]);
  return trace.meta ? { ...trace, x: along(0), y: along(1) } : trace;
}

function draw(chart) {
  const { data, layout } = read(chart.nextElementSibling);
  const shapes = read(chart.closest(".panel").querySelector(".shapes"));
  const traces = data.map((trace) => outlined(trace, shapes));
  return Plotly.newPlot(chart, traces, { ...layout, template }, { responsive: true, displayModeBar: false });
}

for (const selector of document.querySelectorAll("select")) {
  const panel = selector.closest(".panel");
  const view = panel.querySelector(".view");
  const views = [view.cloneNode(true), ...[...panel.querySelectorAll("template")].map((one) => one.content)];
  selector.addEventListener("change", () => {
    view.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
    view.replaceChildren(...views[selector.selectedIndex].cloneNode(true).childNodes);
    view.querySelectorAll(".chart").forEach(draw);
  });
}

// One chart at a time, so that the top of the page can be read and scrolled meanwhile.
(async () => {
  for (const chart of document.querySelectorAll(".chart")) {
    await new Promise((resume) => setTimeout(resume));
    if (chart.isConnected) await draw(chart);
  }
  document.body.dataset.drawn = "all";
})();
