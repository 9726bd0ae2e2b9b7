// While a page is marked as changing, fetch it again and swap its content in.
async function refresh() {
  const main = document.querySelector("main[data-changing]");
  if (!main) return;
  const response = await fetch(location.href).catch(() => null);
  if (response && response.status < 500) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    main.replaceWith(page.querySelector("main"));
  }
  setTimeout(refresh, 1500);
}
setTimeout(refresh, 1000);
