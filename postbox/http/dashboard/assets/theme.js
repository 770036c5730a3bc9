// Not a module: it must run before the first paint.
document.documentElement.style.colorScheme = localStorage.getItem("postbox-theme") ?? "";
