// Each object's mark and note, kept by the browser. Each has an entry, so two tabs lose nothing.

class Marks {
  isSaving = true;

  constructor(run) {
    this.prefix = `secondlight/${run}/`;
  }

  read(key) {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + key)) ?? ["", ""];
    } catch {
      this.isSaving = false;
      return ["", ""];
    }
  }

  write(key, mark, note) {
    try {
      if (mark || note) localStorage.setItem(this.prefix + key, JSON.stringify([mark, note]));
      else localStorage.removeItem(this.prefix + key);
    } catch {
      this.isSaving = false;
    }
  }
}
