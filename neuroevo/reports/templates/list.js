const searchable = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// Pages, searches and sorts `rows` in a frame from list.html. On paper it shows them all.
// `cells` words some columns, `keep` filters, `choose` takes a row, and `found` a search's first.
function list(frame, rows, { cells = {}, keep = () => true, choose, found, size = 12 } = {}) {
  const headings = [...frame.querySelectorAll("th")], body = frame.querySelector("tbody");
  const search = frame.querySelector("[type=search]"), [back, on] = frame.querySelectorAll(".controls button");
  const texts = new Map(rows.map((row) => [row, searchable(Object.values(row).filter((value) => typeof value === "string").join(" "))]));
  const hasFractions = (key) => rows.some((row) => row[key] % 1);
  const decimals = Object.fromEntries(headings.map(({ dataset: { key } }) => [key, 2 * hasFractions(key)]));
  let page = 0, marked, visible = [];

  function matching() {
    const words = searchable(search.value).split(/\s+/);
    return rows.filter((row) => keep(row) && words.every((word) => texts.get(row).includes(word)));
  }

  function mark(row) {
    marked = row;
    visible.forEach((each, index) => body.rows[index].classList.toggle("chosen", each === row));
  }

  function fill(some) {
    body.replaceChildren();
    for (const row of (visible = some)) {
      const line = add(body, "tr", choose ? { tabindex: 0 } : {});
      line.onclick = () => choose?.(row);
      line.onkeydown = (event) => {
        const act = { Enter: line.onclick, " ": line.onclick, ArrowDown: () => line.nextSibling?.focus(), ArrowUp: () => line.previousSibling?.focus() }[event.key];
        if (act) event.preventDefault(), act();
      };
      for (const { dataset: { key }, className } of headings) {
        add(line, "td", { class: className }, cells[key]?.(row) ?? (className ? row[key] : amount(row[key], decimals[key])));
      }
    }
    mark(marked);
  }

  function turnTo(wanted) {
    const all = matching();
    page = Math.max(0, Math.min(wanted, Math.ceil(all.length / size) - 1));
    const first = size * page, last = Math.min(first + size, all.length);
    frame.querySelector("output").textContent = last ? `${amount(first + 1)} to ${amount(last)} of ${amount(all.length)}` : "No match";
    back.ariaDisabled = page === 0; // a disabled button would drop the focus
    on.ariaDisabled = last === all.length;
    fill(all.slice(first, last));
  }

  for (const heading of headings) {
    heading.onclick = () => {
      const { key } = heading.dataset, isText = Boolean(heading.className);
      const rising = heading.ariaSort ? heading.ariaSort === "descending" : isText;
      const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
      rows.sort((a, b) => (a[key] === null) - (b[key] === null) || (rising ? 1 : -1) * compare(a[key], b[key]));
      for (const other of headings) other.ariaSort = other !== heading ? null : rising ? "ascending" : "descending";
      turnTo(0);
    };
  }
  frame.oninput = () => {
    turnTo(0);
    found?.(visible[0]);
  };
  back.onclick = () => turnTo(page - 1);
  on.onclick = () => turnTo(page + 1);
  window.addEventListener("beforeprint", () => fill(rows));
  window.addEventListener("afterprint", () => turnTo(page));
  frame.querySelector(".controls").hidden = rows.length <= size && !found;
  turnTo(0);
  return { mark };
}
