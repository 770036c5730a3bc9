// Runs in the collector's tab before the page's own scripts, and keeps the replies that they get.

(() => {
  // The user may open the same profile in a tab of their own.
  if (location.hash !== "#postbox") return;

  const MOST_REPLIES = 200;
  const replies = [];
  window[Symbol.for("postbox.replies")] = replies;

  const isWanted = (url) => url.startsWith(`${location.origin}/`) && replies.length < MOST_REPLIES;

  async function keepResponse(response) {
    const { url, status } = response;
    if (!isWanted(url)) return;
    const text = await response.clone().text();
    replies.push({ url, status, text });
  }

  function keepRequest({ target: request }) {
    const { responseURL: url, status, response } = request;
    if (!isWanted(url)) return;
    const text = typeof response === "string" ? response : JSON.stringify(response);
    replies.push({ url, status, text });
  }

  window.fetch = new Proxy(window.fetch, {
    apply(fetch, receiver, parameters) {
      const response = Reflect.apply(fetch, receiver, parameters);
      // A failed request is for the page to handle.
      response.then(keepResponse).catch(() => {});
      return response;
    },
  });

  XMLHttpRequest.prototype.send = new Proxy(XMLHttpRequest.prototype.send, {
    apply(send, request, parameters) {
      request.addEventListener("load", keepRequest);
      return Reflect.apply(send, request, parameters);
    },
  });
})();
