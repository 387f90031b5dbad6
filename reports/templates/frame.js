"use strict";

async function copy(button) {
  const text = button.previousElementSibling;
  let copied = true;
  try {
    await navigator.clipboard.writeText(text.textContent);
  } catch {
    // A page that CI serves over plain HTTP has no navigator.clipboard.
    getSelection().selectAllChildren(text);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
}

function reveal() {
  const linked = document.getElementById(location.hash.slice(1));
  if (!linked) return;
  linked.dispatchEvent(new Event("reveal", { bubbles: true }));
  if (linked.matches("details")) linked.open = true;
  linked.scrollIntoView();
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  // A link to the address that is already shown changes no hash.
  if (target.closest("a")?.hash === location.hash) reveal();
});
addEventListener("hashchange", reveal);
addEventListener("DOMContentLoaded", reveal);
