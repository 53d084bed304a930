"use strict";
// The page reads well without this script. It adds filters, a dialog and a theme switch,
// and moves only nodes, never markup, so users' text stays text.
const byId = (id) => document.getElementById(id);

for (const control of document.querySelectorAll(".scripted")) control.hidden = false;

byId("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});

byId("close").addEventListener("click", () => byId("viewer").close());
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#detail-"]');
  if (!link) return;
  event.preventDefault();
  byId("viewed").replaceChildren(...byId(link.hash.slice(1)).cloneNode(true).childNodes);
  byId("viewer").showModal();
});

function offerFilters(checks) {
  const pageSize = Number(checks.dataset.pageSize);
  const rows = Array.from(checks.rows, (row) => ({
    row,
    labels: JSON.parse(row.dataset.labels),
    name: row.cells[0].textContent.toLowerCase(),
  }));
  let limit = pageSize;

  function show() {
    const status = byId("status").value;
    const label = byId("label").value;
    const name = byId("name").value.toLowerCase();
    let matches = 0;
    for (const check of rows) {
      const match = (!status || check.row.querySelector("td." + status)) &&
        (!label || check.labels.includes(label)) && check.name.includes(name);
      check.row.hidden = !match || ++matches > limit;
    }
    byId("shown").textContent = `${Math.min(matches, limit)} of ${rows.length} checks shown`;
    byId("more").hidden = matches <= limit;
  }

  for (const id of ["status", "label", "name"]) {
    byId(id).addEventListener("input", () => {
      limit = pageSize;
      show();
    });
  }
  byId("more").addEventListener("click", () => {
    limit *= 2;
    show();
  });
  show();
}

if (byId("checks")) offerFilters(byId("checks"));
