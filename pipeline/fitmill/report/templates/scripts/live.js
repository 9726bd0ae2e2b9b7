// Keep a page that can change up to date, touching only what differs, or say that it is stale.
const PAUSE = 1500;
const PATIENCE = 10000;
const main = document.querySelector("main");
const banner = document.getElementById("unreachable");
let updatedAt = new Date();

// Nodes that stay are left in place, so that focus and a selection survive.
function update(node, fresh) {
  if (node.isEqualNode(fresh) || node.hasAttribute?.("data-keep")) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((child) => child.id));
  for (const child of [...node.children]) if (child.id && !ids.has(child.id)) child.remove();
  wanted.forEach((child, place) => {
    const there = node.childNodes[place] ?? null;
    const twin = child.id ? [...node.children].find((own) => own.id === child.id) : there;
    if (twin?.nodeName !== child.nodeName || twin.id !== child.id) {
      node.insertBefore(child, there);
      return;
    }
    while (twin !== node.childNodes[place]) node.append(node.childNodes[place]);
    update(twin, child);
  });
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
}

function warn(problem) {
  const time = updatedAt.toLocaleString(undefined, { timeZoneName: "short" });
  banner.textContent = `${problem} This page was last updated at ${time}.`;
  banner.hidden = false;
}

async function refresh() {
  let response, page;
  try {
    response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch (error) {
    const isSlow = error.name === "TimeoutError";
    return warn(isSlow ? "The server or its database doesn't answer." : "The server can't be reached.");
  }
  const fresh = page.querySelector("main");
  if (response.status >= 500 || !fresh) {
    const problem = page.getElementById("problem")?.textContent ?? "The server has failed.";
    return main.dataset.live === "outage" || warn(problem);
  }
  if (fresh.dataset.live !== main.dataset.live) {
    main.dataset.live = "";
    return location.reload(); // Another sort of page has other scripts.
  }
  update(main, fresh);
  updatedAt = new Date();
  banner.hidden = true;
  document.dispatchEvent(new Event("refreshed"));
}

while (main.dataset.live) {
  await new Promise((resume) => setTimeout(resume, PAUSE));
  if (!document.hidden) await refresh();
}
