import { LivePage } from "./live-page.js";

new LivePage({ keepsRowsInUse: true });
