// Where Instagram is, and how long its pages get.

export const SITE = "https://www.instagram.com";
export const LOAD_TIMEOUT_MS = 30_000;
// After a page has loaded, its own requests get this long to bring what it still lacks.
export const REPLIES_TIMEOUT_MS = 15_000;
