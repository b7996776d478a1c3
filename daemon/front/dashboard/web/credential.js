// The key or token. Session storage is for one tab and one origin, where a cookie would go to every
// port of this host.

const ITEM = "credential";

export function credential() {
  return sessionStorage.getItem(ITEM);
}

/** @param {string} value */
export function keepCredential(value) {
  sessionStorage.setItem(ITEM, value);
}

/** @param {string} [reason] what the sign-in page is to say */
export function signOut(reason) {
  sessionStorage.removeItem(ITEM);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

/** Moves the token of a URL from `hutch dashboard` out of the address bar. */
export function takeTokenFromAddress() {
  const token = /^#token=([0-9a-f]{32})$/.exec(location.hash)?.[1];

  if (token) {
    keepCredential(token);
    history.replaceState(null, "", "#/");
  }
}
