"use strict";

const js = require("@eslint/js");
const globals = require("globals");

const pages = "daemon/front/dashboard/web/*.js";

module.exports = [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { files: ["**/*.js"], ignores: [pages], languageOptions: { sourceType: "commonjs" } },
  { ignores: [pages], languageOptions: { globals: globals.node } },
  { files: [pages], languageOptions: { globals: globals.browser } },
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
