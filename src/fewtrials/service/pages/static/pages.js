// Conveniences only: every page works without them.
"use strict";

const working = document.getElementById("working");
let leaving = false;
let started, timer;

function showWork() {
  leaving = true;
  started = Date.now();
  clearInterval(timer);
  timer = setInterval(() => {
    const seconds = Math.floor((Date.now() - started) / 1000);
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
addEventListener("submit", (event) => {
  const doubleClick = leaving && Date.now() - started < 1000;
  if (doubleClick) event.preventDefault();
  else showWork();
});

// What was typed and not yet counted is not left behind by a stray click.
const unsaved = () => document.querySelector("form[data-unsaved]");
addEventListener("input", (event) => event.target.closest("form[data-draft]")?.toggleAttribute("data-unsaved", true));
addEventListener("beforeunload", (event) => {
  if (!leaving && unsaved()) event.preventDefault();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download])");
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link && !elsewhere && !unsaved()) showWork();
});

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}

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
