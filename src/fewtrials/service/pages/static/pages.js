// Conveniences only: every page works without them.
"use strict";

const working = document.getElementById("working");
let leaving = false;
let timer;

function showWork() {
  leaving = true;
  const start = Date.now();
  clearInterval(timer);
  timer = setInterval(() => {
    const seconds = Math.floor((Date.now() - start) / 1000);
    const text = seconds < 5 ? "Working…" : "Still working. A large study can take a few minutes.";
    if (working.textContent !== text) working.textContent = text;
  }, 250);
}

function endWork() {
  leaving = false;
  clearInterval(timer);
  working.textContent = "";
}

addEventListener("pageshow", endWork);
addEventListener("keydown", (event) => event.key === "Escape" && endWork());
addEventListener("submit", showWork);

// What was typed and not yet counted is not left behind by a stray click.
addEventListener("input", (event) => event.target.closest("form.guarded")?.classList.add("unsaved"));
addEventListener("beforeunload", (event) => {
  if (!leaving && document.querySelector("form.unsaved")) event.preventDefault();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download])");
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link && !elsewhere && !document.querySelector("form.unsaved")) showWork();
});

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}

// The table of results behaves as a spreadsheet does.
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

grid?.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain").replace(/(\r\n|\r|\n)$/, "");
  if (!/[\r\n\t]/.test(text)) return;
  event.preventDefault();
  const [row, column] = placeOf(event.target);
  const lines = text.split(/\r\n|\r|\n/).map((line) => line.split("\t").map((cell) => cell.trim()));
  if (event.target.ariaLabel.toLowerCase().startsWith(`${lines[0][0].toLowerCase()} of `)) lines.shift();
  while (row + lines.length > rows.length && lines.at(-1).every((cell) => !cell)) lines.pop();
  const fits = lines.every((cells, down) => cells.every((_, across) => inputAt(row + down, column + across)));
  const note = document.getElementById("pasting");
  note.className = fits ? "note" : "fault";
  if (!fits) {
    note.textContent = `Nothing was pasted: ${lines.length} rows of ${lines[0].length} do not fit from that cell on. ` +
      "Start in another cell, or paste the whole table with its headings below.";
    note.scrollIntoView({ block: "nearest" });
    return;
  }
  lines.forEach((cells, down) => cells.forEach((cell, across) => (inputAt(row + down, column + across).value = cell)));
  note.textContent = `Pasted ${lines.length} rows. Check that they are in the order of the runs.`;
  event.target.form.classList.add("unsaved");
});

const follow = document.getElementById("follow");
async function refresh() {
  if (follow.checked && !document.hidden) {
    const reply = await fetch(location.href).catch(() => null);
    const page = reply?.ok && new DOMParser().parseFromString(await reply.text(), "text/html");
    const live = document.getElementById("live");
    if (page && !live.contains(document.activeElement)) live.replaceWith(page.getElementById("live"));
    document.getElementById("lost").textContent = page ? "" : "The server does not answer, so these figures are old.";
  }
  setTimeout(refresh, 2000);
}
if (follow) {
  follow.parentElement.hidden = false;
  setTimeout(refresh, 2000);
}
