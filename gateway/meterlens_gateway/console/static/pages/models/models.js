// The models, what they learn from, and the jobs.

import { session } from "../../api.js";
import { tabs } from "../../parts/tabs.js";
import { heading } from "../../parts/widgets.js";
import { jobList } from "./jobs.js";
import { recordingsCard } from "./recordings.js";
import { traitsPart } from "./traits.js";
import { versionCards } from "./versions.js";

export const modelsPage = () => [
  heading(
    "Models and jobs",
    "A newly trained version goes live unless it scores worse than the live one on the same data.",
  ),
  tabs({
    models: { label: "Models", show: versionCards },
    traits: session.may("traits:read") && { label: "Traits", show: traitsPart },
    recordings: { label: "Recordings", show: recordingsCard },
    jobs: { label: "Jobs", show: jobList },
  }),
];
