"use strict";

const js = require("@eslint/js");
const globals = require("globals");

const pages = "daemon/front/dashboard/web/*.js";
const shim = "daemon/service/{binding,script/shim}/*.js";

module.exports = [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { files: ["**/*.js"], ignores: [pages, shim], languageOptions: { sourceType: "commonjs" } },
  { ignores: [pages, shim], languageOptions: { globals: globals.node } },
  { files: [shim], languageOptions: { globals: globals.serviceworker } },
  { files: [pages], languageOptions: { globals: globals.browser } },
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
