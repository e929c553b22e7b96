const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#numbers").textContent);
const { shown, tested, horizon } = data;
const packed = Uint8Array.from(atob(data.curves), (character) => character.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
const curves = (await new Response(unpacked).text()).split("\n");

const percent = (value) => (value === null ? "–" : `${value.toFixed(1)}%`);
const withChange = (row) => ({ ...row, change: row.before > 0 ? 100 * (row.forecast / row.before - 1) : null });
const products = data.ids.map((id, row) => {
  const columns = Object.entries(data.columns).map(([name, values]) => [name, values[row]]);
  const groups = Object.values(data.groups).map((labels) => labels[row]).join(", ");
  return withChange({ id, row, name: data.names?.[row] ?? "", groups, ...Object.fromEntries(columns) });
});
const byId = new Map(products.map((product) => [product.id, product]));
const cells = {
  change: ({ change }) => (change > 0 ? "+" : "") + percent(change),
  wape: (product) => percent(product.wape),
  rivalWape: (product) =>
    product.rivalWape === null ? "–" : `${data.rivals[product.rival]} ${percent(product.rivalWape)}${product.lost ? " (won)" : ""}`,
};
let chosen = products[0];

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
  const range = (low, high) => `${amount(low, 2)} to ${amount(high, 2)}`;
  return dates.map((date, i) => [date, amount(point[i], 2), range(lo80[i], hi80[i]), range(lo95[i], hi95[i])]).slice(shown);
}

function show(product) {
  chosen = product;
  find("#name").textContent = `${product.id} ${product.name}`.trim();
  find("#about").textContent = [product.groups, `Method: ${data.methods[product.method]}`].filter(Boolean).join(". ");
  find("#steps").replaceChildren();
  for (const step of chart(find("#chart"), curves[product.row].split(",").map(parseFloat), product.start)) {
    const row = add(find("#steps"), "tr");
    step.forEach((text, column) => add(row, "td", { class: column ? "" : "text" }, text));
  }
  productList.mark(product);
}

function goTo(id) {
  if (!byId.has(id)) return;
  show(byId.get(id));
  find("#chart svg").focus({ preventScroll: true });
  find("#products").scrollIntoView();
}

if (data.exceptions.length) list(find("#exception-list"), data.exceptions, { choose: (row) => goTo(row.unique_id) });
if (data.totals.length) list(find("#total-list"), data.totals.map(withChange), { cells });
const productList = list(find("#list"), products, {
  cells,
  choose: show,
  found: (first) => show(first ?? chosen),
  keep: (product) => product.lost || !find("#lost").checked,
});
for (const link of document.querySelectorAll("a[data-id]")) link.onclick = () => goTo(link.dataset.id);
window.addEventListener("beforeprint", () => (find("details").open = true));
window.onresize = () => {
  if (data.total) chart(find("#total"), data.total, 0);
  show(chosen);
};
window.onresize();
