// A Math.random that can be seeded again after a fork, which V8's own cannot.
"use strict";

const fs = require("node:fs");

const pool = new Uint32Array(16384);
let used = 0;

function random() {
  if (used === pool.length) {
    const fd = fs.openSync("/dev/urandom", "r");
    fs.readSync(fd, pool, 0, pool.byteLength, null);
    fs.closeSync(fd);
    used = 0;
  }
  return ((pool[used++] >>> 11) * 2 ** 32 + pool[used++]) / 2 ** 53;
}

function reseed() {
  used = pool.length;
}

// From the start, since a cell may keep a reference to it.
reseed();
Math.random = random;

module.exports = { reseed };
