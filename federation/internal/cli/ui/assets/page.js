// Keeps the page current, and adds the theme switch, the search as you type and the copy buttons. The server renders
// everything: this script builds no HTML.
"use strict";

const versionHeader = "Atoll-Page-Version";
// The server responds within 5 seconds, even if nothing has changed.
const timeoutMilliseconds = 15000;
const retryMilliseconds = 1000;
// The pause between updates leaves the browser time for the user while the fleet changes quickly.
const pauseMilliseconds = 100;

const root = document.documentElement;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// update makes a node equal to a newer one. It keeps the nodes that it can, and with them the focus, the selection, the
// scroll positions, and what the user has typed or unfolded.
function update(node, newer) {
  if (node.isEqualNode(newer)) {
    return;
  }
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = newer.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!newer.hasAttribute(name) && name !== "open") {
      node.removeAttribute(name);
    }
  }
  for (const { name, value } of newer.attributes) {
    if (node.getAttribute(name) !== value) {
      node.setAttribute(name, value);
    }
  }

  const key = (child) => `${child.nodeName} ${child.id ?? ""}`;
  const unused = Map.groupBy(node.childNodes, key);
  const children = [...newer.childNodes].map((child) => {
    const existing = unused.get(key(child))?.shift();
    if (existing) {
      update(existing, child);
    }
    return existing ?? child;
  });
  [...unused.values()].flat().forEach((child) => child.remove());
  children.forEach((child, i) => {
    if (node.childNodes[i] !== child) {
      node.insertBefore(child, node.childNodes[i] ?? null);
    }
  });
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = page.title;
  update(document.body, page.body);
  if (focused !== document.activeElement) {
    focused.focus({ preventScroll: true }); // its row has moved
  }
}

let following = new AbortController();

// follow keeps the page current until it is called again. A hidden tab makes no requests, because a browser has only a
// few connections for all tabs.
async function follow() {
  following.abort();
  following = new AbortController();
  const stopped = following.signal;
  let version = "";
  while (!stopped.aborted && !document.hidden) {
    try {
      const response = await fetch(location.href, {
        cache: "no-store", // otherwise the browser makes a navigation to the same address wait for this request
        headers: { [versionHeader]: version },
        signal: AbortSignal.any([stopped, AbortSignal.timeout(timeoutMilliseconds)]),
      });
      if (response.status !== 204) {
        const html = await response.text();
        if (!response.headers.has(versionHeader)) {
          throw new Error(html); // another process has the port now
        }
        version = response.headers.get(versionHeader);
        show(html);
      }
      root.dataset.connection = "connected";
      await sleep(pauseMilliseconds);
    } catch {
      if (!stopped.aborted) {
        root.dataset.connection = "disconnected";
        version = "";
        await sleep(retryMilliseconds);
      }
    }
  }
}

// searched is the query that the search form shows.
let searched = location.search;

function search(event) {
  const form = event.target.closest("form");
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  history.replaceState(null, "", location.pathname + (query.size > 0 ? `?${query}` : ""));
  searched = location.search;
  event.preventDefault();
  follow();
}

function switchTheme() {
  const current = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = current === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  button.textContent = "Copied";
  await sleep(1500);
  button.textContent = "Copy";
}

document.addEventListener("DOMContentLoaded", follow);
document.addEventListener("visibilitychange", follow);
// After a link within the page, the Back button loads nothing, but can return to the address of another search.
window.addEventListener("popstate", () => {
  if (location.search !== searched) {
    location.reload();
  }
});
document.addEventListener("input", search);
document.addEventListener("submit", search);
document.addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) {
    switchTheme();
  } else if (target.matches("[data-copy]")) {
    copy(target);
  } else if (target.matches(".grid td[title]")) {
    target.parentElement.querySelector("a").click();
  }
});
document.addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box && !event.target.matches("input, select")) {
    event.preventDefault();
    box.select();
  }
});

// This comes last, because it throws in a browser that blocks storage, and the page must stay current there too.
root.dataset.theme = localStorage.getItem("theme") ?? "";
