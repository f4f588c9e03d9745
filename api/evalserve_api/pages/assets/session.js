// Keeps a tab from showing one project, or acting for it, once the browser has signed out or in to another.
"use strict";

const shown = document.documentElement.dataset;
// Paths in these scripts are below this one.
const root = shown.root;
const otherTabs = new BroadcastChannel(`evalserve${root}`);

const sessionHeaders = () => ({ "X-Requested-With": "fetch", "X-Evalserve-Project": shown.project });

function showAnew() {
  document.body.hidden = true;
  location.reload();
}

// A tab that has just loaded knows who is signed in, and tells the others.
otherTabs.onmessage = ({ data }) => data !== shown.project && (shown.project || location.pathname === `${root}/docs`) && showAnew();
if (shown.project || location.pathname === `${root}/sign-in`) otherTabs.postMessage(shown.project);
// Back may bring a page from memory, with what has been deleted since or is no longer this visitor's.
addEventListener("pageshow", ({ persisted }) => persisted && showAnew());
