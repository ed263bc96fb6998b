// The table of results behaves as a spreadsheet does, and takes what was copied from one.
"use strict";

const grid = document.querySelector(".typing table");
const rows = [...(grid?.rows ?? [])].filter((row) => row.querySelector("input"));
const inputAt = (row, column) => rows[row]?.cells[column]?.querySelector("input:not([type=hidden])");
const placeOf = (input) => [rows.indexOf(input.closest("tr")), input.closest("td").cellIndex];

grid?.addEventListener("keydown", (event) => {
  const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.isComposing) return;
  const [row, column] = placeOf(event.target);
  const next = inputAt(row + step, column);
  if (next) {
    event.preventDefault();
    next.focus();
    next.select();
  }
});

function copiedRows(event) {
  const text = event.clipboardData.getData("text/plain").replace(/(\r\n|\r|\n)$/, "");
  return text.split(/\r\n|\r|\n/).map((line) => line.split("\t").map((cell) => cell.trim()));
}

const announce = (input) => input.dispatchEvent(new Event("input", { bubbles: true }));
const withoutUnit = (heading) => heading.replace(/\s*[([].*/, "").toLowerCase();

// It takes any headings and spare blank rows off `lines`.
function pasteProblem(lines, row, column) {
  const names = [...rows[row].cells].map((cell) => cell.dataset.name ?? "");
  if (lines[0].some((cell) => withoutUnit(cell) && names.map(withoutUnit).includes(withoutUnit(cell)))) {
    const headings = lines.shift();
    const wrong = headings.findIndex((cell, across) => withoutUnit(cell) !== withoutUnit(names[column + across] ?? ""));
    if (wrong >= 0) return `the column headed ${headings[wrong]} would go under ${names[column + wrong] || "no heading"}.`;
  }
  while (row + lines.length > rows.length && lines.at(-1).every((cell) => !cell)) lines.pop();
  if (lines.every((cells, down) => cells.every((_, across) => inputAt(row + down, column + across)))) return "";
  return `${lines.length} rows of ${lines[0].length} do not fit from that cell on.`;
}

grid?.addEventListener("paste", (event) => {
  const lines = copiedRows(event);
  if (lines.flat().length < 2) return;
  event.preventDefault();
  const [row, column] = placeOf(event.target);
  const problem = pasteProblem(lines, row, column);
  const note = document.getElementById("pasting");
  note.className = problem ? "fault" : "note";
  if (problem) {
    note.textContent = `Nothing was pasted: ${problem} Start in another cell, or paste the whole table with its headings below.`;
    note.scrollIntoView({ block: "nearest" });
    return;
  }
  lines.forEach((cells, down) => cells.forEach((cell, across) => (inputAt(row + down, column + across).value = cell)));
  note.textContent = `Pasted ${lines.length} rows. Check that they are in the order of the runs.`;
  announce(event.target);
});

// A field of one line would join a column of a factor's values into a single one.
addEventListener("paste", (event) => {
  const values = copiedRows(event).flat().filter(Boolean);
  if (!event.target.matches("#add, #retire, [name=values]") || values.length < 2) return;
  event.preventDefault();
  const quoted = values.map((value) => (/[,;"]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value));
  event.target.setRangeText(quoted.join(", "), event.target.selectionStart, event.target.selectionEnd, "end");
  announce(event.target);
});
