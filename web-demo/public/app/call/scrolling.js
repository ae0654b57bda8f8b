/** A reader who is this near the end is following the call. */
const NEAR_END_PX = 40;

/**
 * Keeps the end of `scroller` in view as it or its contents change size, unless the reader has scrolled back.
 * Returns a function that goes back to following.
 * @param {HTMLElement} scroller @param {HTMLElement[]} contents
 */
export function keepAtEnd(scroller, contents) {
  let [following, lastTop] = [true, 0];
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX) following = true;
    else if (scroller.scrollTop < lastTop) following = false;
    lastTop = scroller.scrollTop;
  });
  const observer = new ResizeObserver(() => {
    if (!following || !contents.some((element) => element.offsetHeight)) return;
    scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  });
  for (const element of [scroller, ...contents]) observer.observe(element);
  return () => (following = true);
}
