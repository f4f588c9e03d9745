// Keeps a tab from showing one project, or acting for it, once the browser has signed out or in to another.
"use strict";

const shown = document.documentElement.dataset;
// Paths in these scripts are below this one.
const root = shown.root;
// Tabs store who is signed in, because a tab that is still loading would miss a message.
const SIGNED_IN = `evalserve${root}/signed-in`;

const sessionHeaders = () => ({ "X-Requested-With": "fetch", "X-Evalserve-Project": shown.project });

function showAnew() {
  document.body.hidden = true;
  location.reload();
}

function tellOtherTabs(project) {
  shown.project = project;
  localStorage.setItem(SIGNED_IN, JSON.stringify({ project, at: Date.now() }));
}

const contradicts = (news) => news.project !== shown.project && (shown.project || location.pathname === `${root}/docs`);
const cameWhileLoading = (news) => Date.now() - performance.now() <= news.at && news.at <= Date.now();

// Back may bring a page from memory, with what has been deleted since or is no longer this visitor's.
addEventListener("pageshow", ({ persisted }) => persisted && showAnew());
addEventListener("storage", ({ key, newValue }) => key === SIGNED_IN && newValue && contradicts(JSON.parse(newValue)) && showAnew());

const lastNews = JSON.parse(localStorage.getItem(SIGNED_IN));
if (lastNews && cameWhileLoading(lastNews) && contradicts(lastNews)) showAnew();
else if (shown.project || location.pathname === `${root}/sign-in`) tellOtherTabs(shown.project);
