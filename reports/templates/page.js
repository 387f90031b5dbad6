function wireGrid(form, { verdicts, failing, rows }) {
  const buttons = [...document.querySelectorAll("#grid button")];
  const findings = new Map(
    [...document.querySelectorAll(".finding")].map((each) => [
      `${each.dataset.target} ${each.dataset.finding}`,
      each,
    ]),
  );
  const cellOf = (button) => `${button.dataset.target} ${button.dataset.op}`;
  let pressed = null;

  function line(verdict, count) {
    const span = document.createElement("span");
    const fails = failing.includes(verdict);
    span.className = fails ? "bad" : verdict;
    span.textContent = `${count.toLocaleString("en")} ${fails ? verdict.toUpperCase() : verdict}`;
    return span;
  }

  function update() {
    const wanted = Object.fromEntries(new FormData(form));
    const fits = (name, value) => !wanted[name] || wanted[name] === value;
    const counts = new Map();
    const matching = new Map();
    const add = (map, key, count) => map.set(key, (map.get(key) ?? 0) + count);
    for (const [target, op, dtype, layout, verdict, finding, count] of rows) {
      const key = `${target} ${finding}`;
      const cause = findings.get(key)?.dataset.cause;
      if (!(fits("dtype", dtype) && fits("layout", layout) && fits("cause", cause))) continue;
      add(counts, `${target} ${op} ${verdict}`, count);
      if (!pressed || cellOf(pressed) === `${target} ${op}`) add(matching, key, count);
    }
    for (const button of buttons) {
      const count = (verdict) => counts.get(`${cellOf(button)} ${verdict}`);
      button.replaceChildren(...verdicts.filter(count).map((each) => line(each, count(each))));
      button.setAttribute("aria-pressed", button === pressed);
    }
    for (const [key, each] of findings) {
      const count = matching.get(key);
      each.hidden = !count;
      if (count) {
        const cases = `${count.toLocaleString("en")} case${count === 1 ? "" : "s"}`;
        each.querySelector(".cases").textContent = cases;
      }
    }
    const shown = [...findings.values()].filter((each) => !each.hidden).length;
    document.getElementById("shown").textContent =
      shown === findings.size ? `(${shown})` : `(${shown} of ${findings.size})`;
  }

  for (const button of buttons) {
    button.addEventListener("click", () => {
      pressed = pressed === button ? null : button;
      update();
    });
  }
  form.addEventListener("change", update);
  form.addEventListener("reset", () => {
    pressed = null;
    // The fields are cleared only after this event.
    setTimeout(update);
  });
  update();
}

function wireMap(svg) {
  const output = svg.parentElement.querySelector("output");
  svg.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    output.textContent = `in ${Math.floor(y)}, ${svg.dataset.across} ${Math.floor(x)}`;
  });
  svg.addEventListener("pointerleave", () => output.replaceChildren());
}

const data = document.getElementById("data");
if (data) wireGrid(document.getElementById("filters"), JSON.parse(data.textContent));
document.querySelectorAll(".map svg").forEach(wireMap);
