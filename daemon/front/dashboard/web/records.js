// Reads an output stream, whose records are a byte for the kind, a 32-bit length, and the data.

export const EVENT = 3;

const HEAD_BYTES = 5;

/** @param {Response} response */
export async function* records(response) {
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  let unread = new Uint8Array();

  /** @param {number} length */
  async function take(length) {
    while (unread.length < length) {
      const { value } = await reader.read();
      if (!value) throw new Error("the output broke off");

      const joined = new Uint8Array(unread.length + value.length);
      joined.set(unread);
      joined.set(value, unread.length);
      unread = joined;
    }

    const taken = unread.slice(0, length);
    unread = unread.subarray(length);
    return taken;
  }

  for (;;) {
    const head = new DataView((await take(HEAD_BYTES)).buffer);

    yield { kind: head.getUint8(0), data: await take(head.getUint32(1)) };
  }
}
