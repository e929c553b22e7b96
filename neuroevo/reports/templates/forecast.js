const PAGE = 12, UNKNOWN = -(2 ** 31);
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#numbers").textContent);
const { shown, tested, horizon } = data;
const width = shown + tested + 5 * horizon;
const packed = Uint8Array.from(atob(data.curves), (character) => character.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
const planes = new Uint8Array(await new Response(unpacked).arrayBuffer());

const searchable = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const percent = (value) => (value === null ? "–" : `${value.toFixed(1)}%`);
const products = data.ids.map((id, row) => {
  const product = { id, row, words: searchable(id) };
  for (const [name, values] of Object.entries(data.columns)) product[name] = values[row];
  product.change = product.before > 0 ? 100 * (product.forecast / product.before - 1) : null;
  return product;
});
const cells = {
  id: (product) => product.id,
  change: ({ change }) => (change > 0 ? "+" : "") + percent(change),
  wape: (product) => percent(product.wape),
  rivalWape: (product) => (product.rivalWape === null ? "–" : `${data.rivals[product.rival]} ${percent(product.rivalWape)}`),
};
const headings = [...document.querySelectorAll("#list th")];
let chosen = products[0], page = 0;

function numbers({ row }) {
  return Array.from({ length: width }, (_, column) => {
    const count = [0, 1, 2, 3].reduce((sum, byte) => sum | (planes[(byte * planes.length) / 4 + row * width + column] << (8 * byte)), 0);
    return count === UNKNOWN ? NaN : count * 10 ** data.exponents[row];
  });
}

// A row holds the sales, the backtest's forecasts, and then the forecast and its four bounds.
function chart(figure, row, start) {
  const dates = data.dates.slice(start, start + shown + horizon);
  const from = (first, values) => dates.map((_, index) => values[index - first] ?? NaN);
  const [point, lo80, hi80, lo95, hi95] = [0, 1, 2, 3, 4].map((part) =>
    from(shown, row.slice(shown + tested + part * horizon).slice(0, horizon)),
  );
  const lines = [
    { name: "Sales", style: "sales", values: from(0, row.slice(0, shown)) },
    { name: "Backtest forecast", style: "past", values: from(shown - tested, row.slice(shown, shown + tested)) },
    { name: "Forecast", style: "point", values: point },
  ];
  const ranges = [
    { name: "95% range", style: "range95", low: lo95, high: hi95 },
    { name: "80% range", style: "range80", low: lo80, high: hi80 },
  ].filter((range) => Number.isFinite(range.low[shown]));
  draw(figure, dates, shown, lines, ranges);
  return dates.map((date, i) => [date, amount(point[i]), `${amount(lo80[i])} to ${amount(hi80[i])}`, `${amount(lo95[i])} to ${amount(hi95[i])}`]).slice(shown);
}

function show(product) {
  chosen = product;
  find("#name").textContent = product.id;
  find("#about").textContent = `Method: ${data.methods[product.method]}`;
  find("#steps").replaceChildren();
  for (const step of chart(find("#chart"), numbers(product), product.start)) {
    const row = add(find("#steps"), "tr");
    step.forEach((text, column) => add(row, "td", { class: column ? "" : "text" }, text));
  }
  list(page);
}

function matching() {
  const words = searchable(find("#search").value.trim()), onlyLost = find("#lost").checked;
  return products.filter((product) => product.words.includes(words) && (product.lost || !onlyLost));
}

function list(wanted) {
  const found = matching(), first = PAGE * (page = wanted), last = Math.min(first + PAGE, found.length);
  find("#count").textContent = last ? `${amount(first + 1)} to ${amount(last)} of ${amount(found.length)}` : "No match";
  find("#back").disabled = page === 0;
  find("#on").disabled = last === found.length;
  find("#list tbody").replaceChildren();
  for (const product of found.slice(first, last)) {
    const row = add(find("#list tbody"), "tr", { class: product === chosen ? "chosen" : "", tabindex: 0 });
    row.onclick = () => show(product);
    row.onkeydown = (event) => event.key === "Enter" && show(product);
    for (const { dataset: { key }, className } of headings) {
      const style = key === "rivalWape" && product.lost ? "won" : className;
      add(row, "td", { class: style }, cells[key]?.(product) ?? amount(product[key]));
    }
  }
}

for (const heading of headings) {
  heading.onclick = () => {
    const { key } = heading.dataset, names = new Intl.Collator("en", { numeric: true });
    const rising = heading.ariaSort ? heading.ariaSort === "descending" : key === "id";
    const compare = key === "id" ? names.compare : (a, b) => a - b;
    products.sort((a, b) => (a[key] === null) - (b[key] === null) || (rising ? 1 : -1) * compare(a[key], b[key]));
    for (const other of headings) other.ariaSort = other !== heading ? null : rising ? "ascending" : "descending";
    list(0);
  };
}
for (const link of document.querySelectorAll("a[data-id]")) {
  link.onclick = () => show(products.find((product) => product.id === link.dataset.id) ?? chosen);
}
find("#search").oninput = find("#lost").onchange = () => {
  page = 0;
  show(matching()[0] ?? chosen);
};
find("#back").onclick = () => list(page - 1);
find("#on").onclick = () => list(page + 1);
window.onresize = () => {
  if (data.total) chart(find("#total"), data.total, 0);
  show(chosen);
};
window.onresize();
