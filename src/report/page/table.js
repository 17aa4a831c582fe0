// Sorts and filters the main table. Its cells are the only data, and are only ever handled as text.

const byId = (id) => document.getElementById(id);
const body = byId("main").tBodies[0];
const rows = [...body.rows].map((element) => ({ element, texts: [...element.cells].map((cell) => cell.textContent) }));
const NUMBER = /^([-+]?[\d.]+(?:e[-+]?\d+)?)(?: ± ([\d.]+))?$/i;
const MOST_LISTED = Number(byId("main").dataset.mostRows);
const collator = new Intl.Collator("en", { numeric: true });

const columns = [...byId("main").tHead.rows[0].cells].map((heading, index) => {
  const amounts = new Map(JSON.parse(heading.dataset.amounts ?? "[]"));
  const text = (row) => row.texts[index];
  const number = (row) => amounts.get(text(row)) ?? Number(NUMBER.exec(text(row))?.[1]);
  return {
    heading,
    name: heading.dataset.name,
    text,
    number,
    deviation: (row) => Number(NUMBER.exec(text(row))?.[2] ?? 0),
    isNumeric: rows.every((row) => text(row) === "" || Number.isFinite(number(row))),
  };
});

/** The rows that pass the filter, in the order of the table. */
let visibleRows = rows;

/** Empty cells come last in either direction. */
function sortBy(column) {
  const direction = column.heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of columns) other.heading.ariaSort = null;
  column.heading.ariaSort = direction > 0 ? "ascending" : "descending";
  // An interval sorts by its lower end, and a name with digits by their value.
  const key = (row) => (column.isNumeric ? column.number(row) : parseFloat(column.text(row)));
  const keys = new Map(rows.map((row) => [row, key(row)]));
  const byNumber = rows.every((row) => column.text(row) === "" || Number.isFinite(keys.get(row)));
  const compare = (a, b) => (byNumber ? keys.get(a) - keys.get(b) : collator.compare(column.text(a), column.text(b)));
  const isEmpty = (row) => Number(column.text(row) === "");
  rows.sort((a, b) => isEmpty(a) - isEmpty(b) || direction * compare(a, b) || 0);
  applyFilter();
}

/** Finds a column by its whole name, by the last part of its key, or by the start of either. */
function columnNamed(name) {
  const names = (column) => [column.name, column.name.split(".").at(-1)].map((own) => own.toLowerCase());
  const exact = columns.find((column) => names(column).includes(name));
  return exact ?? columns.find((column) => names(column).some((own) => own.startsWith(name)));
}

const COMPARISONS = {
  "=": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

/** A term is a comparison such as `window>5`, or else text that some cell must contain. */
function testFor(term) {
  const [, name, operator, value] = /^(.+?)\s*([<>!]=|[<>=])\s*(.+)$/.exec(term) ?? [];
  const column = name && columnNamed(name);
  if (!column) return (row) => row.texts.some((text) => text.toLowerCase().includes(term));
  const holds = COMPARISONS[operator];
  // An amount with a unit is known only as some cell spells it.
  const written = rows.find((row) => column.text(row).toLowerCase() === value);
  const amount = written ? column.number(written) : Number(value);
  if (column.isNumeric) return (row) => holds(column.number(row), amount);
  return (row) => holds(collator.compare(column.text(row).toLowerCase(), value), 0);
}

function applyFilter() {
  const terms = byId("filter").value.toLowerCase().split(",").map((term) => term.trim());
  const tests = terms.filter(Boolean).map(testFor);
  visibleRows = rows.filter((row) => tests.every((test) => test(row)));
  listRows();
}

function listRows() {
  body.replaceChildren();
  body.append(...visibleRows.slice(0, MOST_LISTED).map((row) => row.element));
  const limit = visibleRows.length > MOST_LISTED ? ` The table lists the first ${MOST_LISTED}.` : "";
  byId("matches").textContent = `${visibleRows.length} of ${rows.length} rows.${limit} Click a heading to sort.`;
}

for (const column of columns) column.heading.addEventListener("click", () => sortBy(column));
byId("filter").addEventListener("input", applyFilter);
listRows();

