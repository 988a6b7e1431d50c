// A live page with no controls of its own, whose lists come and go with what happens.

import { LivePage } from "./live-page.js";

new LivePage({ keepsRowsInUse: true });
