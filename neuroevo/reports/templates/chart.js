// To the hundredth, and a small figure to two digits. A column passes `decimals` to line up.
function amount(value, decimals = 0) {
  if (value === null || Number.isNaN(value)) return "–";
  const isSmall = value !== 0 && Math.abs(value) < 0.1;
  return value.toLocaleString("en", isSmall ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: decimals, maximumFractionDigits: 2 });
}

// Everything is set as text, never as markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// `lines` and `ranges` hold a value, or NaN, for each of `dates`. The forecast starts at `now`.
function draw(figure, dates, now, lines, ranges) {
  const svg = figure.querySelector("svg"), caption = figure.querySelector("figcaption");
  svg.replaceChildren();
  const { width, height } = svg.getBoundingClientRect();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`); // so that paper shrinks it to fit
  const curves = [...lines.map((line) => line.values), ...ranges.flatMap((range) => [range.low, range.high])];
  const values = curves.flat().filter(Number.isFinite);
  const least = Math.min(0, ...values), most = Math.max(0, ...values) || 1;
  const rough = (most - least) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const low = Math.floor(least / step), high = Math.ceil(most / step);
  const left = 52, right = width - 12, bottom = height - 24;
  const x = (index) => left + ((index + 0.5) / dates.length) * (right - left);
  const y = (value) => bottom - ((value / step - low) / (high - low)) * (bottom - 10);

  add(svg, "rect", { class: "future", x: x(now - 0.5), y: 10, width: right - x(now - 0.5), height: bottom - 10 });
  for (let tick = low; tick <= high; tick++) {
    const at = y(tick * step);
    const label = (tick * step).toLocaleString("en", { notation: most >= 1e5 ? "compact" : "standard", maximumSignificantDigits: 4 });
    add(svg, "line", { class: "grid", x1: left, x2: right, y1: at, y2: at });
    add(svg, "text", { x: left - 6, y: at + 4, "text-anchor": "end" }, label);
  }
  const room = (90 * dates.length) / (right - left), cycle = dates[0].length === 10 ? 7 : 12;
  const every = room <= 4 ? Math.ceil(room) : cycle * Math.ceil(room / cycle);
  for (let index = now % every; index < dates.length && x(index) < width - 34; index += every) {
    add(svg, "line", { class: "cursor", x1: x(index), x2: x(index), y1: bottom, y2: bottom + 4 });
    add(svg, "text", { x: x(index), y: height - 6, "text-anchor": "middle" }, dates[index]);
  }
  for (const range of ranges) {
    const edge = (side) => [[now - 0.5, side[now]], ...[...side.entries()].slice(now), [dates.length - 0.5, side.at(-1)]];
    const outline = [...edge(range.high), ...edge(range.low).reverse()];
    add(svg, "polygon", { class: range.style, points: outline.map(([i, value]) => [x(i), y(value)]) });
  }
  for (const line of lines) {
    const runs = [[]]; // an unknown value breaks the line
    line.values.forEach((value, i) => (Number.isFinite(value) ? runs.at(-1).push([x(i), y(value)]) : runs.push([])));
    for (const run of runs.filter((run) => run.length)) {
      add(svg, "polyline", { class: run.length > 1 ? line.style : `${line.style} dot`, points: [run[0], ...run] });
    }
  }

  const cursor = add(svg, "line", { class: "cursor", y1: 10, y2: bottom });
  let current = -1;
  function describe(index) {
    current = index;
    const pointed = index in dates;
    caption.replaceChildren();
    cursor.setAttribute("transform", `translate(${pointed ? x(index) : -9})`);
    if (pointed) add(caption, "b", {}, `${dates[index]}\u2003`);
    for (const { name, style, values, low, high } of [...lines, ...ranges.toReversed()]) {
      const known = pointed ? Number.isFinite((values ?? low)[index]) : (values ?? low).some(Number.isFinite);
      const figures = !pointed ? "" : values ? amount(values[index]) : `${amount(low[index])} to ${amount(high[index])}`;
      if (known) add(caption, "span", { class: style }, `${name} ${figures}`);
    }
  }
  svg.onpointermove = (event) =>
    describe(Math.floor(((event.clientX - svg.getBoundingClientRect().x - left) / (right - left)) * dates.length));
  svg.onpointerleave = svg.onblur = () => describe(-1);
  svg.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move) return;
    event.preventDefault();
    const from = current in dates ? current : now - (move > 0);
    describe(Math.max(0, Math.min(dates.length - 1, from + move)));
  };
  describe(-1);
}
