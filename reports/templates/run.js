function wireFilters({ verdicts, failing, cells }) {
  const form = document.getElementById("filters");
  const buttons = [...document.querySelectorAll("#grid button")];
  const findings = new Map(
    [...document.querySelectorAll(".finding")].map((each) => [
      `${each.dataset.target} ${each.dataset.finding}`,
      each,
    ]),
  );
  const PARTS = [".facts", ".example"];
  const ownParts = new Map(
    [...findings.values()].map((each) => [each, PARTS.map((part) => each.querySelector(part))]),
  );
  const isPressed = ({ dataset }) =>
    form.elements.target.value === dataset.target && form.elements.operator.value === dataset.op;

  function line(verdict, count) {
    const span = document.createElement("span");
    const fails = failing.includes(verdict);
    span.className = fails ? "bad" : verdict;
    span.textContent = `${count.toLocaleString("en")} ${fails ? verdict.toUpperCase() : verdict}`;
    return span;
  }

  // The empty template stands for the finding's own example.
  function showExample(finding, fits) {
    const chosen = [...finding.querySelectorAll("template")].find(({ dataset }) =>
      Object.entries(dataset).every(([name, value]) => fits(name, value)),
    );
    PARTS.forEach((part, at) => {
      const other = chosen?.content.querySelector(part)?.cloneNode(true);
      finding.querySelector(part).replaceWith(other ?? ownParts.get(finding)[at]);
    });
  }

  function update() {
    const wanted = Object.fromEntries(new FormData(form));
    const fits = (name, value) => !wanted[name] || wanted[name] === value;
    const counts = new Map();
    const matching = new Map();
    const add = (map, key, count) => map.set(key, (map.get(key) ?? 0) + count);
    for (const [target, operator, mode, dtype, rows] of cells) {
      if (!(fits("target", target) && fits("mode", mode) && fits("dtype", dtype))) continue;
      for (const [layout, verdict, finding, count] of rows) {
        const key = `${target} ${finding}`;
        if (!(fits("layout", layout) && fits("cause", findings.get(key)?.dataset.cause))) continue;
        add(counts, `${target} ${operator} ${verdict}`, count);
        if (fits("operator", operator)) add(matching, key, count);
      }
    }
    for (const row of document.querySelectorAll("#grid tr")) {
      row.hidden = !fits("target", row.dataset.target);
    }
    for (const button of buttons) {
      const count = (verdict) => counts.get(`${button.dataset.target} ${button.dataset.op} ${verdict}`);
      button.replaceChildren(...verdicts.filter(count).map((each) => line(each, count(each))));
      button.setAttribute("aria-pressed", isPressed(button));
    }
    for (const [key, each] of findings) {
      const count = matching.get(key);
      each.hidden = !count;
      if (count) {
        const cases = `${count.toLocaleString("en")} case${count === 1 ? "" : "s"}`;
        each.querySelector(".cases").textContent = cases;
        showExample(each, fits);
      }
    }
    const shown = [...findings.values()].filter((each) => !each.hidden).length;
    document.getElementById("shown").textContent =
      shown === findings.size ? `(${shown})` : `(${shown} of ${findings.size})`;
    document.getElementById("shrunk").hidden = !(wanted.layout && shown);
  }

  function showAll() {
    for (const select of form.querySelectorAll("select")) select.value = "";
    update();
  }

  for (const button of buttons) {
    button.addEventListener("click", () => {
      const { target, op } = isPressed(button) ? { target: "", op: "" } : button.dataset;
      form.elements.target.value = target;
      form.elements.operator.value = op;
      update();
      form.scrollIntoView();
    });
  }
  form.addEventListener("change", update);
  form.addEventListener("reset", showAll);
  document.addEventListener("reveal", ({ target }) => target.hidden && showAll());
  update();
}
