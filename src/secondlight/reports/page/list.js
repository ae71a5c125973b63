// The list, the chosen object beside it, and the keys.

const PAGE = 200;
const OWN_COLUMNS = ["mark", "note"].map((name) => ({ name, kind: "text", about: "Yours", ends: [] }));
const MARK_KEYS = { k: "keep", r: "reject", u: "unsure" };

const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));

class Vetting {
  constructor(section) {
    this.find = (selector) => section.querySelector(selector);
    this.data = JSON.parse(this.find("script").textContent);
    this.marks = new Marks(this.data.run);
    // A row is its mark and its note, and then its cells.
    this.columns = [...OWN_COLUMNS, ...this.data.columns];
    this.rows = this.data.rows.map((row, n) => [...this.marks.read(this.data.keys[n]), ...row]);
    this.place = Object.fromEntries(this.columns.map((column, at) => [column.name, at]));
    this.order = this.rows.map((_, n) => n);
    [this.body, this.filter, this.note] = ["tbody", "[type=search]", ".marks input"].map(this.find);

    const hasId = this.rows.some((row) => row[this.place.source_id] !== "-1");
    const first = this.data.listed.map((name) => (name === "source_id" && !hasId ? "file" : name));
    this.listed = [...new Set(["mark", ...first, ...Object.keys(this.place).slice(2), "note"])].map((name) => this.place[name]);
    const heading = this.find("thead").insertRow();
    for (const at of this.listed) {
      const cell = add(heading, "th", { textContent: titleOf(this.columns[at]), title: this.columns[at].about });
      cell.onclick = () => this.sort(cell, at);
    }
    this.listen();
    this.refresh();
  }

  listen() {
    const scroll = this.find(".scroll"), name = this.data.title.toLowerCase().replace(/\W+/g, "_");
    const save = (suffix, rows) => download(`${name}_${suffix}.csv`, asCsv(this.columns, rows.map((n) => this.rows[n])), "text/csv");
    this.filter.oninput = () => this.refresh();
    this.note.oninput = () => this.decide(this.rows[this.chosen][0]);
    this.body.onclick = (event) => this.choose(event.target.closest("tr")?.sectionRowIndex ?? this.line);
    scroll.onscroll = () => scroll.scrollTop + 2 * scroll.clientHeight > scroll.scrollHeight && this.showMore();
    this.find(".marks").onclick = (event) => event.target.closest("button") && this.toggle(event.target.closest("button").value);
    this.find(".export-shown").onclick = () => save("shown", this.shown);
    this.find(".export-marked").onclick = () => save("marked", this.order.filter((n) => this.rows[n][0] || this.rows[n][1]));
  }

  press(event) {
    const key = event.key.toLowerCase(), isTyping = event.target.tagName === "INPUT";
    const step = { arrowdown: 1, arrowup: -1, pagedown: 10, pageup: -10 }[key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step) this.choose(this.line + step);
    else if (isTyping && ["enter", "escape"].includes(key)) event.target.blur();
    else if (isTyping) return;
    else if (MARK_KEYS[key]) this.toggle(MARK_KEYS[key]);
    else if (key === "n" || key === "/") (key === "n" ? this.note : this.filter).focus();
    else return;
    event.preventDefault();
  }

  sort(cell, at) {
    const sign = cell.getAttribute("aria-sort") === "descending" ? 1 : -1;
    for (const other of cell.parentNode.cells) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const values = this.rows.map((row) => (row[at] === "" ? null : valueOf(this.columns[at], row[at])));
    this.order.sort((m, n) => (values[m] === null) - (values[n] === null) || sign * compare(values[m], values[n]));
    this.refresh();
  }

  refresh() {
    try {
      const tests = testsOf(this.filter.value, this.columns);
      [this.shown, this.problem] = [this.order.filter((n) => tests.every((passes) => passes(this.rows[n]))), ""];
    } catch (error) {
      [this.shown, this.problem] = [[], error.message];
    }
    this.body.replaceChildren();
    this.choose(0);
  }

  showMore() {
    for (const n of this.shown.slice(this.body.rows.length, this.body.rows.length + PAGE)) this.fill(this.body.insertRow(), n);
  }

  fill(line, n) {
    line.replaceChildren();
    line.dataset.mark = this.rows[n][0];
    for (const at of this.listed) add(line, "td", { textContent: shown(this.columns[at], this.rows[n][at]), title: this.rows[n][at] });
  }

  choose(line) {
    this.line = Math.max(0, Math.min(line, this.shown.length - 1));
    this.chosen = this.shown[this.line];
    if (this.line >= this.body.rows.length) this.showMore();
    this.body.querySelector(".chosen")?.classList.remove("chosen");
    this.body.rows[this.line]?.classList.add("chosen");
    this.keepInView(this.body.rows[this.line]);
    this.note.value = this.rows[this.chosen]?.[1] ?? "";
    this.showMark();
    this.showObject();
  }

  // scrollIntoView would also move the page, and the list sideways.
  keepInView(line) {
    const scroll = this.find(".scroll");
    if (!line) return;
    const lowest = line.offsetTop + line.offsetHeight - scroll.clientHeight;
    scroll.scrollTop = Math.min(Math.max(scroll.scrollTop, lowest), line.offsetTop - line.offsetHeight);
  }

  toggle(mark) {
    if (this.chosen !== undefined) this.decide(this.rows[this.chosen][0] === mark ? "" : mark);
  }

  decide(mark) {
    this.rows[this.chosen].splice(0, 2, mark, this.note.value);
    this.marks.write(this.data.keys[this.chosen], mark, this.note.value);
    this.fill(this.body.rows[this.line], this.chosen);
    this.showMark();
  }

  showMark() {
    const marked = this.rows.filter((row) => row[0]).length, count = this.find(".count");
    const best = this.data.total > this.rows.length ? "the best " : "";
    const problem = this.problem || (this.marks.isSaving ? "" : "This browser keeps no marks: export them before you leave.");
    count.textContent = problem || `${this.shown.length} of ${best}${this.rows.length} rows; ${marked} marked`;
    count.classList.toggle("problem", Boolean(problem));
    this.find(".marks").hidden = this.chosen === undefined;
    for (const button of this.find(".marks").querySelectorAll("button"))
      button.setAttribute("aria-pressed", button.value === this.rows[this.chosen]?.[0]);
  }

  showObject() {
    const [row, plot, figure, numbers] = [this.rows[this.chosen], this.data.plots[this.chosen], this.find("figure"), this.find(".numbers")];
    const cell = (name) => (name in this.place ? shown(this.columns[this.place[name]], row[this.place[name]]) : "");
    this.find("h2").textContent = row ? (plot?.title ?? cell(this.columns[this.listed[1]].name)) : "No row matches.";
    numbers.replaceChildren();
    for (const name of row ? [...this.data.listed.slice(1), ...this.data.vetted, "status", "notes"].filter(cell) : []) {
      const column = this.columns[this.place[name]], ends = column.ends.map((end) => cell(end) || "…");
      if (name === "status" && cell(name) === "ok") continue;
      const entry = add(numbers, "div", { title: column.about, className: cell(name).length > 30 ? "wide" : "" });
      add(entry, "dt", { textContent: titleOf(column) });
      add(entry, "dd", { textContent: cell(name) + (ends.length ? ` (${ends.join("–")})` : "") });
    }
    const isPastLast = this.data.plots.length && this.chosen >= this.data.plots.length;
    figure.textContent = !row || plot ? "" : isPastLast ? `Only the best ${this.data.plots.length} rows have figures. Use inspect for this one.` : "No figure for this row.";
    if (plot) drawFigure(figure, plot);
  }
}

const sections = [...document.querySelectorAll("section")], opened = new Map();
const current = () => sections.find((section) => `#${section.id}` === location.hash) ?? sections[0];

function showSection() {
  for (const section of sections) section.hidden = section !== current();
  for (const link of document.querySelectorAll("nav a")) link.toggleAttribute("aria-current", link.hash === `#${current().id}`);
  if (current().id !== "about" && !opened.has(current())) opened.set(current(), new Vetting(current()));
  opened.get(current())?.showObject();
}

onhashchange = onresize = showSection;
onkeydown = (event) => opened.get(current())?.press(event);
document.querySelector("#export-bibtex").onclick = () => download("secondlight.bib", document.querySelector("pre").textContent, "text/plain");
showSection();
