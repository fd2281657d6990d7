// Sorts and filters the long tables, opens their rows, and filters the claims by verdict.

const FEW_ROWS = 3;
const collator = new Intl.Collator("en", { numeric: true });

// The row under a row of flows that has been opened.
const opened = new Map();

function show(row, isShown) {
  for (const each of [row, opened.get(row)]) if (each) each.hidden = !isShown;
}

function makeSortable(table, rows) {
  const headers = [...table.tHead.rows[0].cells];
  const keys = new Map(rows.map((row) => [row, JSON.parse(row.dataset.keys)]));
  headers.forEach((header, column) => {
    const isNumber = header.classList.contains("number");
    const key = (row) => (isNumber ? keys.get(row)[column] : row.cells[column].textContent);
    const onclick = () => {
      const wasRising = header.getAttribute("aria-sort") === "ascending";
      const sign = wasRising ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", wasRising ? "descending" : "ascending");
      const pairs = rows.map((row) => [key(row), row]);
      // What is unknown goes last, either way.
      pairs.sort(([a], [b]) => {
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (isNumber ? a - b : collator.compare(a, b));
      });
      table.tBodies[0].replaceChildren(...pairs.flatMap(([, row]) => [row, opened.get(row) ?? []].flat()));
    };
    header.replaceChildren(element("button", { onclick }, header.textContent));
  });
}

function makeFilter(rows) {
  const texts = rows.map((row) =>
    [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" "),
  );
  const count = element("output");
  const oninput = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, at) => show(row, words.every((word) => texts[at].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    count.value = words.length ? `${shown} of ${rows.length} rows` : "";
  };
  const placeholder = "Filter the rows";
  const input = element("input", { type: "search", placeholder, ariaLabel: placeholder, oninput });
  return element("div", { className: "filter" }, input, count);
}

function linkToChart(rows, chart) {
  for (const row of rows) {
    const [cell] = row.cells;
    cell.replaceChildren(frameButton(chart, JSON.parse(row.dataset.moment), cell.textContent));
  }
}

// A Details of content.py.
function detailsOf({ sentences, times, commands }) {
  const bars = times.flatMap(([cause, time, share, colour]) => {
    const bar = element("i");
    Object.assign(bar.style, { width: `${100 * share}%`, background: colour });
    const cells = [cause, time, `${Math.round(100 * share)}%`, bar];
    return cells.map((cell) => element("span", {}, cell));
  });
  return element(
    "div",
    {},
    ...sentences.map((sentence) => element("p", {}, sentence)),
    element("div", { className: "times" }, ...bars),
    ...commands.map(([words, text]) => element("p", {}, `${words}: `, element("code", {}, text))),
  );
}

function makeOpenable(rows, details) {
  rows.forEach((row, at) => {
    const button = element("button", { className: "opener", ariaExpanded: false });
    button.ariaLabel = "Show its diagnosis";
    row.cells[0].prepend(button);
    row.onclick = ({ target }) => {
      // Selecting an address to copy is not a wish to open its row.
      if (target.closest("a") || (target !== button && !getSelection().isCollapsed)) return;
      button.ariaExpanded = !opened.has(row);
      if (opened.has(row)) {
        opened.get(row).remove();
        opened.delete(row);
        return;
      }
      const cell = element("td", { colSpan: row.cells.length }, detailsOf(details[at]));
      opened.set(row, element("tr", { className: "details" }, cell));
      row.after(opened.get(row));
    };
  });
}

// Each table of claims has the same buttons, and they filter all of the tables.
function makeVerdictFilter(table, rows) {
  const buttons = ["all", "holds", "depends", "fails", "untested"].map((value) => {
    const count = rows.filter((row) => value === "all" || row.dataset.verdict === value).length;
    const onclick = ({ target }) => {
      const before = target.getBoundingClientRect().top;
      for (const row of document.querySelectorAll("tr[data-verdict]")) {
        show(row, value === "all" || row.dataset.verdict === value);
      }
      for (const each of document.querySelectorAll(".verdicts button")) {
        each.ariaPressed = each.value === value;
      }
      scrollBy(0, target.getBoundingClientRect().top - before);
    };
    return element("button", { value, onclick, ariaPressed: value === "all" }, `${value} ${count}`);
  });
  table.parentElement.before(element("div", { className: "filter verdicts" }, ...buttons));
}

for (const figure of document.querySelectorAll(".browsed")) {
  const table = figure.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  if (rows[0].dataset.verdict) {
    makeVerdictFilter(table, rows);
    continue;
  }
  if (rows.length > 1) makeSortable(table, rows);
  if (rows.length > FEW_ROWS) table.parentElement.before(makeFilter(rows));
  if (figure.dataset.chart) linkToChart(rows, figure.dataset.chart);
  const details = figure.querySelector("script");
  if (details) makeOpenable(rows, JSON.parse(details.textContent));
}
