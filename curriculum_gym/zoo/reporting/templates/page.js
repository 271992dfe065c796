for (const button of document.querySelectorAll(".command button")) {
  const code = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    // Where the browser keeps the clipboard to itself, the text is at least selected.
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  });
}

// Each animation holds all of its frames. The slider counts timesteps, and stops at each frame's.
for (const animation of document.querySelectorAll(".animation")) {
  const frames = [...animation.querySelectorAll("img")];
  const [slider, button] = ["input", "button"].map((name) => animation.querySelector(name));
  const last = frames.length - 1;
  let shown = last, timer = null;

  const show = (place) => {
    shown = Math.max(0, Math.min(place, last));
    frames.forEach((frame, own) => { frame.hidden = own !== shown; });
    slider.value = frames[shown].dataset.steps;
    slider.setAttribute("aria-valuetext", frames[shown].alt);
  };
  const stop = () => { clearInterval(timer); timer = null; button.textContent = "Play"; };
  const play = () => {
    show(shown === last ? 0 : shown);
    button.textContent = "Pause";
    timer = setInterval(() => { show(shown + 1); if (shown === last) stop(); }, 400);
  };
  slider.addEventListener("input", () => {
    const gaps = frames.map((frame) => Math.abs(frame.dataset.steps - slider.value));
    stop();
    show(gaps.indexOf(Math.min(...gaps)));
  });
  slider.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (move) { event.preventDefault(); stop(); show(shown + move); }
  });
  button.addEventListener("click", () => (timer === null ? play() : stop()));
  slider.hidden = button.hidden = false;
}
