// The visit to the present page: its address, `#/name/id?query`, and its end.
// A page keeps its search, filters and tab in the query, so that Back and a reload find the same place.

let leaving = new AbortController();

/** What is set after the user has left is dropped, so that a late reply cannot change the next page's address. */
function visitOf(signal) {
  let address = location.hash;
  const [route, search] = address.slice(2).split("?");
  const [name, id] = route.split("/");
  const query = new URLSearchParams(search);
  return {
    name,
    id: id && decodeURIComponent(id),
    signal,
    get: (key) => query.get(key) ?? "",
    set(changes) {
      // The address changes a moment before the visit ends.
      if (signal.aborted || location.hash !== address) return;
      for (const [key, value] of Object.entries(changes)) value ? query.set(key, value) : query.delete(key);
      history.replaceState(history.state, "", `#/${route}${query.size ? `?${query}` : ""}`);
      address = location.hash;
    },
    title: (text) => void (signal.aborted || (document.title = `${text} · Meterlens`)),
  };
}

export let visit = visitOf(leaving.signal);

export function beginVisit() {
  leaving.abort();
  leaving = new AbortController();
  return (visit = visitOf(leaving.signal));
}

export const go = (route) => void (location.hash = route);

/** Scrolls to where the user was, once the page has grown that far, and from then on notes where they are. */
export function keepScroll(content, signal) {
  const wanted = history.state?.scrollY ?? 0;
  const growth = new ResizeObserver(() => {
    scrollTo(0, wanted);
    if (scrollY >= wanted - 1) growth.disconnect();
  });
  growth.observe(content);
  for (const name of ["wheel", "touchstart", "keydown", "pointerdown"]) {
    addEventListener(name, () => growth.disconnect(), { signal, passive: true });
  }
  signal.addEventListener("abort", () => growth.disconnect());
  const note = () => !content.querySelector("[aria-busy]") && history.replaceState({ scrollY }, "");
  addEventListener("scrollend", note, { signal });
}
