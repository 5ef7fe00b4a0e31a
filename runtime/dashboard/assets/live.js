// Keeps a live page up to date. Every page works without it.
"use strict";

const interval = 2000;

// A page is never changed under someone who is typing in it or copying from it.
function inUse() {
  return document.activeElement.matches("input, textarea, select") || !getSelection().isCollapsed;
}

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const main = document.querySelector("main");
  for (const old of main.querySelectorAll("details[id]")) {
    fresh.ownerDocument.getElementById(old.id)?.toggleAttribute("open", old.open);
  }
  if (!inUse()) patch(main, fresh);
}

// Only what differs is replaced, so that focus and scroll positions survive.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.cloneNode().isEqualNode(fresh.cloneNode()) || old.childNodes.length !== fresh.childNodes.length) {
    old.replaceWith(fresh);
    return;
  }
  const replacements = [...fresh.childNodes];
  [...old.childNodes].forEach((child, i) => patch(child, replacements[i]));
}

async function follow() {
  for (let pause = interval; document.querySelector("main[data-live]"); ) {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden || inUse()) continue;
    const began = performance.now();
    const failed = await refresh().then(() => false, () => true);
    document.body.classList.toggle("stale", failed);
    // A page that is slow to make is asked for less often.
    pause = Math.max(interval, Math.min(30 * (performance.now() - began), 30000));
  }
}

follow();
