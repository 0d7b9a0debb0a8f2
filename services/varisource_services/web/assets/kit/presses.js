// A press must end as a click on the control that it began on, even if the page moves or changes meanwhile.

const SLIP = 12; // pixels; a pointer that goes further is being taken off the control
const waiting = new Map();
let press = null;

function release() {
  press = null;
  for (const work of waiting.values()) work();
  waiting.clear();
}

addEventListener("pointerdown", ({ target, pointerId, button, clientX: x, clientY: y }) => {
  release();
  const control = button === 0 && target.closest("button, a.button");
  if (!control) return;
  press = { control, x, y };
  control.setPointerCapture(pointerId);
});
addEventListener("pointermove", ({ pointerId, clientX, clientY }) => {
  if (press?.control.hasPointerCapture(pointerId) && Math.hypot(clientX - press.x, clientY - press.y) > SLIP) press.control.releasePointerCapture(pointerId);
});
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => setTimeout((ended) => ended === press && release(), 0, press));

// Puts `work` off while a control inside `element` is pressed. Only the latest for an element is done.
export function afterPress(element, work) {
  if (element.contains(press?.control ?? null)) waiting.set(element, work);
  else work();
}
