// Importing this evaluates a worker that is no module, under the rules of a module's top level.
import { evaluateClassic } from "./worker.js";

export default await evaluateClassic();
