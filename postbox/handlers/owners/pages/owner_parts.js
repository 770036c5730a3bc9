// The form for an owner's details.
import { columns, field } from "../lib/parts.js";

export const ownerFields = (owner = {}) => [
  field("Name", { name: "name", required: true, value: owner.name }),
  columns(
    field("Email", { name: "email", type: "email", value: owner.email }),
    field("Time zone", {
      name: "timezone",
      required: true,
      value: owner.timezone ?? "UTC",
      suggestions: Intl.supportedValuesOf("timeZone"),
    }),
    field("Quiet from", { name: "quiet_from", type: "time", value: owner.quiet_from?.slice(0, 5) }),
    field("Quiet until", {
      name: "quiet_until",
      type: "time",
      value: owner.quiet_until?.slice(0, 5),
    }),
  ),
  field("PRO: their profiles are refreshed first", {
    name: "pro",
    type: "checkbox",
    checked: owner.pro,
  }),
];

export const ownerBody = ({
  name,
  email,
  timezone,
  quiet_from: from,
  quiet_until: until,
  pro,
}) => ({
  name,
  timezone,
  email: email || null,
  quiet_from: from || null,
  quiet_until: until || null,
  pro: Boolean(pro),
});

export const quietHours = ({ quiet_from: from, quiet_until: until }) =>
  from && `${from.slice(0, 5)} to ${until.slice(0, 5)}`;
