/** A control request that cannot be served. Its code is one of the API's. */
export class Refusal extends Error {
  /** @param {"not_found" | "invalid" | "conflict"} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}
