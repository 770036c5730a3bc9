// Turns Instagram's two shapes of profile data into the protocol's result. Fields are copied one by one, so that
// nothing else on the page, such as the signed-in user's own account, can reach the server.

const TIMELINE = "xdt_api__v1__feed__user_timeline_graphql_connection";

function* objectsIn(value) {
  if (value === null || typeof value !== "object") return;
  yield value;
  for (const child of Object.values(value)) yield* objectsIn(child);
}

// Suggested accounts and the authors of posts have a username too, but no counts.
const isProfile = (object, handle) =>
  typeof object.username === "string" &&
  object.username.toLowerCase() === handle &&
  ("follower_count" in object || "edge_followed_by" in object);

const count = (value) => (Number.isInteger(value) && value >= 0 ? value : null);

function toPost(node) {
  const seconds = node.taken_at ?? node.taken_at_timestamp;
  const likes = node.like_count ?? node.edge_liked_by?.count ?? node.edge_media_preview_like?.count;
  return {
    id: String(node.pk ?? node.id),
    code: node.code ?? node.shortcode ?? null,
    taken_at: seconds ? new Date(seconds * 1000).toISOString() : null,
    caption: node.caption?.text ?? node.edge_media_to_caption?.edges?.[0]?.node?.text ?? null,
    // Hidden likes come as -1, or as a false 3 beside this flag.
    like_count: node.like_and_view_counts_disabled ? null : count(likes),
    comment_count: count(node.comment_count ?? node.edge_media_to_comment?.count),
  };
}

export function findProfile(documents, handle) {
  const objects = [...objectsIn(documents)];
  const user = objects.find((object) => isProfile(object, handle));
  if (!user) return null;
  const timeline = objects.find((object) => object[TIMELINE])?.[TIMELINE] ?? user.edge_owner_to_timeline_media;
  // A private account shows its posts only because the signed-in user follows it.
  const edges = user.is_private ? [] : (timeline?.edges ?? []);
  const links = [user.external_url, ...(user.bio_links ?? []).map((link) => link.url)];
  return {
    id: String(user.pk ?? user.id),
    username: user.username,
    full_name: user.full_name ?? null,
    biography: user.biography ?? null,
    follower_count: count(user.follower_count ?? user.edge_followed_by?.count),
    following_count: count(user.following_count ?? user.edge_follow?.count),
    media_count: count(user.media_count ?? user.edge_owner_to_timeline_media?.count),
    is_private: Boolean(user.is_private),
    links: [...new Set(links.filter(Boolean))],
    posts: edges.map((edge) => toPost(edge.node)),
    scraped_at: new Date().toISOString(),
  };
}
