function wireMap(svg) {
  const [output, verdict] = svg.parentElement.querySelector(".readout").children;
  const cursor = svg.querySelector(".cursor");
  const paths = [...svg.querySelectorAll("path")];
  const box = svg.viewBox.baseVal;
  const within = (value, first, count) => Math.min(Math.max(Math.floor(value), first), first + count - 1);
  let at = null;

  function moveTo(x, y) {
    at = { x: within(x, box.x, box.width), y: within(y, box.y, box.height) };
    const path = paths.find((each) => each.isPointInFill(new DOMPoint(at.x + 0.5, at.y + 0.5)));
    output.textContent = `in ${at.y}, ${svg.dataset.across} ${at.x}`;
    verdict.textContent = `: ${path?.dataset.kind ?? svg.dataset.rest}`;
    cursor.setAttribute("x", at.x);
    cursor.setAttribute("y", at.y);
    cursor.removeAttribute("visibility");
  }

  function point({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    moveTo(x, y);
  }

  svg.addEventListener("pointermove", point);
  svg.addEventListener("pointerdown", point);
  svg.addEventListener("focus", () => at ?? moveTo(1, 1));
  svg.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const far = event.shiftKey ? 10 : 1;
    moveTo(at.x + far * step[0], at.y + far * step[1]);
  });
}

document.querySelectorAll(".map svg").forEach(wireMap);
