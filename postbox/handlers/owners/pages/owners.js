import { asking, go } from "../lib/actions.js";
import { getPage, post } from "../lib/api.js";
import { badge, card, heading, link, pager, table } from "../lib/parts.js";
import { ownerBody, ownerFields, quietHours } from "./owner_parts.js";

export const every = 60;

export default async function () {
  const page = await getPage("/api/owners");
  return [
    heading(
      "Owners",
      "Owners have workspaces, whose watchers link profiles. " +
        "They get the mail, but do not sign in.",
      addButton(),
    ),
    card(
      null,
      table(page.items, {
        Owner: ({ id, name, pro }) => [link(name, `/owners/${id}`), " ", pro && badge("PRO")],
        Email: (owner) => owner.email,
        "Time zone": (owner) => owner.timezone,
        "Quiet hours": quietHours,
      }),
    ),
    pager(page),
  ];
}

const addButton = () =>
  asking(
    "New owner",
    () => ({
      title: "Add an owner",
      fields: ownerFields(),
      confirm: "Add",
      act: async (values) => go(`/owners/${(await post("/api/owners", ownerBody(values))).id}`),
    }),
    "primary",
  );
