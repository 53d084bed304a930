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

function offerFilters(table) {
  const pageSize = Number(table.dataset.pageSize);
  const filters = ["group", "status", "label", "name"].map(byId);
  const groups = Array.from(table.querySelectorAll("tbody.group"), (body) => ({
    body,
    rows: Array.from(body.querySelectorAll("tr[data-labels]"), (row) => ({
      row,
      atFirst: !row.hidden,
      labels: row.dataset.labels.split("\n"),
      name: row.firstChild.textContent.toLowerCase(),
    })),
  }));
  let pages = 0;

  // Without a filter, the rows that showed at first stay, and further pages add to them.
  function show() {
    const [group, status, label, name] = filters.map((filter) => filter.value);
    const filtered = filters.some((filter) => filter.value);
    const wanted = name.toLowerCase();
    let room = pageSize * (filtered ? pages + 1 : pages);
    let shown = 0, matches = 0, all = 0;
    for (const [n, { body, rows }] of groups.entries()) {
      const before = shown;
      for (const check of rows) {
        const match = (!group || n === Number(group)) && (!label || check.labels.includes(label)) &&
          check.name.includes(wanted) && (!status || check.row.querySelector("td." + status) !== null);
        const visible = match && (!filtered && check.atFirst || room-- > 0);
        if (check.row.hidden === visible) check.row.hidden = !visible;
        all++;
        matches += match;
        shown += visible;
      }
      body.hidden = filtered && shown === before;
    }
    byId("shown").textContent = `${shown} of ${all} rows shown`;
    byId("more").hidden = shown === matches;
  }

  for (const filter of filters) {
    filter.addEventListener("input", () => {
      pages = 0;
      show();
    });
  }
  for (const [n, { body }] of groups.entries()) {
    body.querySelector("th").addEventListener("click", () => {
      byId("group").value = byId("group").value ? "" : n;
      byId("group").dispatchEvent(new Event("input"));
    });
  }
  byId("more").addEventListener("click", () => {
    pages = 2 * pages + 1;
    show();
  });
  show();
}

// On a narrow screen, the stage that failed would be out of sight.
function scrollToFailure(table) {
  const failed = table.querySelector("td.failed");
  if (failed) table.parentNode.scrollLeft = failed.offsetLeft + failed.offsetWidth - table.parentNode.clientWidth;
}

if (byId("checks")) {
  offerFilters(byId("checks"));
  scrollToFailure(byId("checks"));
}
