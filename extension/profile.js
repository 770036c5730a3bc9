// Finds a profile and its posts by what the data holds, wherever they lie in it.
//
// Fields are copied one by one, so that nothing else on the page, such as the signed-in user's own
// account, can reach the server. What the page does not show is null.

import { objectsIn } from "./documents.js";

const text = (value) => (typeof value === "string" ? value : null);
const count = (value) => (Number.isInteger(value) && value >= 0 ? value : null);
const list = (value) => (Array.isArray(value) ? value : []);

// JavaScript has rounded a longer number already, so it would name something else.
const id = (value) => (Number.isSafeInteger(value) ? String(value) : text(value));
const idsOf = (object) => [id(object.pk), id(object.id)].filter(Boolean);
const followersOf = (user) => count(user.follower_count ?? user.edge_followed_by?.count);

/** The protocol's result for a handle, or null if the documents do not hold that profile. */
export function findProfile(documents, handle) {
  const objects = [...objectsIn(documents)];
  const hasHandle = (object) => text(object.username)?.toLowerCase() === handle;
  const ids = new Set(objects.filter(hasHandle).flatMap(idsOf));
  const isAccount = (object) => hasHandle(object) || idsOf(object).some((each) => ids.has(each));

  // A page tells of one account in several parts, and some of them have only its id.
  const parts = objects.filter(isAccount);
  // A reel of stories has the account's id too, and a `media_count` of its own.
  const counted = parts.filter((part) => followersOf(part) !== null);
  const user = merge([...counted, ...parts.filter(hasHandle)]);
  // Where there are both, `id` is another of Meta's ids for the account.
  const accountId = id(user.pk) ?? id(user.id);
  // A mention, or the author of a post, has a handle too, but no counts.
  if (!accountId || !counted.length) return null;

  const isPrivate = typeof user.is_private === "boolean" ? user.is_private : null;
  return {
    id: accountId,
    username: handle,
    full_name: text(user.full_name),
    biography: text(user.biography),
    follower_count: followersOf(user),
    following_count: count(user.following_count ?? user.edge_follow?.count),
    media_count: count(
      user.media_count ?? user.all_media_count ?? user.edge_owner_to_timeline_media?.count,
    ),
    is_private: isPrivate,
    links: linksOf(user),
    // A private account shows its posts only because the signed-in user follows it.
    posts: isPrivate === false ? findPosts(documents, parts, isAccount) : [],
    scraped_at: new Date().toISOString(),
  };
}

/** One object with the first known value of each field. */
function merge(objects) {
  const merged = Object.create(null);
  for (const [name, value] of objects.flatMap(Object.entries)) merged[name] ??= value;
  return merged;
}

function linksOf(user) {
  if (!Array.isArray(user.bio_links) && !text(user.external_url)) return null;
  const urls = [user.external_url, ...list(user.bio_links).map((link) => link?.url)];
  return [...new Set(urls.filter(text))];
}

const codeOf = (node) => text(node.code ?? node.shortcode);
// A post's `id` is its `pk`, to which some shapes add "_" and its author's id.
const postId = (node) => id(node.pk) ?? id(node.id)?.match(/\d+/)?.[0];
const isPost = (node) => Boolean(codeOf(node) && postId(node));
const isStory = (node) => Boolean(node.expiring_at) || node.product_type === "story";
const authorsOf = (node) => [node.user, node.owner, ...list(node.coauthor_producers)];
// The pictures of a post look like posts themselves, so the search stops at a post.
const postsIn = (value) => [...objectsIn(value, isPost)].filter(isPost);

function findPosts(documents, parts, isAccount) {
  const insideAccount = new Set(postsIn(parts));
  const isOwn = (node) => {
    const authors = authorsOf(node).filter(Boolean);
    return authors.length ? authors.some(isAccount) : insideAccount.has(node);
  };
  const nodes = postsIn(documents).filter((node) => isOwn(node) && !isStory(node));
  return [...Map.groupBy(nodes, postId).values()].map(merge).map(toPost);
}

function toPost(node) {
  const seconds = count(node.taken_at ?? node.taken_at_timestamp);
  const likes = node.like_count ?? node.edge_liked_by?.count ?? node.edge_media_preview_like?.count;
  return {
    id: postId(node),
    code: codeOf(node),
    taken_at: seconds ? new Date(seconds * 1000).toJSON() : null,
    caption: text(node.caption?.text ?? node.edge_media_to_caption?.edges?.[0]?.node?.text),
    // Hidden likes come as -1, or as a false 3 beside this flag.
    like_count: node.like_and_view_counts_disabled ? null : count(likes),
    comment_count: count(node.comment_count ?? node.edge_media_to_comment?.count),
  };
}
