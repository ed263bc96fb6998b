// The browser keeps a form's fields until they have been saved, through reloads, closed tabs and a lost server.
// They go back as any form does, so the server shows them as they were left, and knows any that it has had.
"use strict";

const drafted = document.querySelector("form[data-draft]");
const SENT = "the draft that was sent last";

// Storage may be full or switched off.
function attempt(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

const readDraft = () => attempt(() => JSON.parse(localStorage.getItem(drafted.dataset.draft)));
const writeDraft = (draft) => attempt(() => localStorage.setItem(drafted.dataset.draft, JSON.stringify(draft)));

function restore(fields) {
  const form = Object.assign(document.createElement("form"), { method: "post", enctype: drafted.enctype });
  form.action = drafted.getAttribute("action");
  for (const [name, value] of [...fields, ["action", "more"]]) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  writeDraft({ fields, sent: true });
  document.body.appendChild(form).requestSubmit();
}

function offer(draft) {
  const box = document.getElementById("draft");
  box.hidden = false;
  document.getElementById("restore").addEventListener("click", () => restore(draft.fields));
  document.getElementById("forget").addEventListener("click", () => {
    localStorage.removeItem(drafted.dataset.draft);
    box.hidden = true;
  });
}

attempt(() => {
  const saved = document.querySelector(".notice[role=status], [data-done]");
  if (saved && sessionStorage.getItem(SENT)) localStorage.removeItem(sessionStorage.getItem(SENT));
  sessionStorage.removeItem(SENT);
});
document.querySelector("form[action='/sign-out']")?.addEventListener("submit", () => attempt(() => localStorage.clear()));

if (drafted) {
  const draft = readDraft();
  const isShown = draft?.sent && "posted" in drafted.dataset;
  if (draft && !isShown) offer(draft);
  drafted.addEventListener("input", (event) => {
    // A dot marks the parts of a file that the page holds, which may be too large to keep.
    const fields = [...new FormData(drafted)].filter(([name, value]) => typeof value === "string" && !name.includes("."));
    if (event.target.type !== "file") writeDraft({ fields, sent: false });
  });
  drafted.addEventListener("submit", () => {
    if (readDraft()) writeDraft({ ...readDraft(), sent: true });
    attempt(() => sessionStorage.setItem(SENT, drafted.dataset.draft));
  });
}
