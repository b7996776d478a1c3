// Takes the place of the module node:timers, whose named exports would not be the shim's timers.
import { timers } from "file:///bundle/timers.js";

export const { clearImmediate, clearInterval, clearTimeout, promises } = timers;
export const { setImmediate, setInterval, setTimeout } = timers;
export const { active, enroll, unenroll } = /** @type {any} */ (timers);
export default timers;
