// Browsers offer the clipboard only to a file, to this machine, or over HTTPS.
const copy = document.getElementById("copy");
const { href } = document.getElementById("equation");
copy.hidden = !navigator.clipboard;
copy.addEventListener("click", async () => {
  await navigator.clipboard.writeText(decodeURIComponent(href.slice(href.indexOf(",") + 1)));
  copy.textContent = "Copied";
});
