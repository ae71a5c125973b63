// Uses the page as a person would, reloads it, and leaves what it saw in the title.
(async () => {
  const $ = (selector) => document.querySelector(selector), all = (selector) => [...document.querySelectorAll(selector)];
  const names = () => all("tbody tr").map((line) => line.cells[1].title);
  const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const type = (input, value) => Object.assign(input, { value }).dispatchEvent(new Event("input"));
  const filtered = (words) => (type($("[type=search]"), words), names());
  const sortBy = (name) => all("th").find((cell) => cell.textContent.split(" ")[0] === name).click();
  const saved = (button) => new Promise((resolve) => ((download = (_, text) => resolve(text)), $(button).click()));

  if (!sessionStorage.started) {
    sessionStorage.started = true;
    ["k", "ArrowDown", "u", "u", "ArrowDown", "r", "n"].forEach(press);
    type(document.activeElement, '=blend, "close"');
    ["k", "Enter"].forEach(press);
    return location.reload();
  }
  const seen = { names: names(), marks: all("tbody tr").map((line) => line.cells[0].textContent) };
  seen.panels = all(".panel").length;
  seen.inView = ["figure", ".numbers", ".marks", ".scroll"].map((part) => $(part).getBoundingClientRect())
    .every((box) => box.height > 20 && box.bottom <= innerHeight && box.right <= innerWidth);
  seen.figures = seen.names.map(() => [$("figure").innerHTML.length, $("h2").textContent, press("ArrowDown")][0]);
  seen.marked = await saved(".export-marked");
  seen.filtered = Object.fromEntries(FILTERS.map((words) => [words, filtered(words)]));
  filtered("nothing-is-called-this");
  seen.leftOver = $("figure").innerHTML + $(".numbers").innerHTML;
  filtered("mistyped>1");
  seen.complaint = $(".count").textContent;
  filtered("mark=keep");
  seen.shown = await saved(".export-shown");
  filtered("");
  sortBy(all("th")[1].textContent);
  seen.sorted = names();
  seen.bibtex = await saved("#export-bibtex");
  document.title = encodeURIComponent(JSON.stringify(seen));
})();
