// The page of one customer or meter, which may not exist.

import { visit } from "../../visit.js";
import { empty, heading, link, loaded } from "../widgets.js";

/** `fetch()` gives the record, and `build(record, reload)` its page, unless the user has left by then. */
export function recordPage(noun, id, fetch, build) {
  const here = visit;
  return loaded(async (reload) => {
    const record = await fetch().catch((error) => ([404, 422].includes(error.status) ? null : Promise.reject(error)));
    if (here.signal.aborted) return null;
    if (record) return build(record, reload);
    return [
      heading(`No such ${noun}`),
      empty(`There is no ${noun} `, [id], ". ", link(`/${noun}s`, `Search the ${noun}s`)),
    ];
  });
}
