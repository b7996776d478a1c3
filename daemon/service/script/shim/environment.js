// The object `env`, with the sandbox's variables and bindings.
import { loadWorkersModule } from "./background.js";
import { createBindings } from "./bindings.js";

const { process } = globalThis;

const engineEnv = loadWorkersModule().env;

/** The bindings of engine.capnp, which are the shim's own. */
export const { CONTEXTS, SCRIPTS } = engineEnv;
const bindings = createBindings(engineEnv.HOST);
for (const name of ["CONTEXTS", "HOST", "SCRIPTS"]) delete engineEnv[name];

/** A plain object, since the one that modules import is a proxy. @type {Record<string, unknown>} */
export const env = {};

/** @type {(name: string, value: unknown) => void} */
function define(name, value) {
  const property = { value, writable: true, enumerable: true, configurable: true };
  Object.defineProperty(env, name, property);
  Object.defineProperty(engineEnv, name, property);
}

for (const [name, binding] of Object.entries(bindings)) define(name, binding);

/**
 * Removes a variable whose value is undefined.
 * @param {Record<string, string | undefined>} variables
 */
export function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === undefined) {
      for (const holder of [process.env, env, engineEnv]) delete holder[name];
    } else {
      process.env[name] = value;
      define(name, value);
    }
  }
}

/** Sets VARIABLES until the result is called. @param {Record<string, string>} variables */
export function overlayVariables(variables) {
  const before = Object.keys(variables).map((name) => [name, process.env[name]]);
  setVariables(variables);
  return () => setVariables(Object.fromEntries(before));
}
