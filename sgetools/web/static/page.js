// Follows a page that may still change, and copies commands. Every page works without it.
"use strict";

const EVERY = 4000;

// Changes only what differs, so that scroll positions, focus, selection, typed text and open details stay.
function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const children = [...fresh.childNodes], ids = new Set(children.map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let at = old.firstChild;
  for (const child of children) {
    const same = child.id && [...old.children].find((each) => each.id === child.id);
    if (same) {
      // Moving a part would lose its focus, so what stands before it goes instead.
      while (at && at !== same) { const next = at.nextSibling; at.remove(); at = next; }
    } else if (!at || child.id || at.id) {
      old.insertBefore(child, at);
      continue;
    }
    const next = at.nextSibling;
    update(at, child);
    at = next;
  }
  while (at) { const next = at.nextSibling; at.remove(); at = next; }
}

async function follow() {
  const began = Date.now();
  if (!document.hidden) {
    try {
      const response = await fetch(location.href);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.querySelector("main")) throw new Error(response.statusText);
      update(document.body, page.body);
      document.title = page.title;
    } catch {
      document.getElementById("lost").hidden = false;
    }
  }
  // A large array takes the server seconds.
  if ("follows" in document.body.dataset) setTimeout(follow, Math.max(EVERY, 10 * (Date.now() - began)));
}

if ("follows" in document.body.dataset) setTimeout(follow, EVERY);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
});
