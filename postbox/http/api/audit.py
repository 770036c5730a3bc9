"""The audit trail."""

from postbox.access.audit import AuditEntry, list_audit
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Routes

routes = Routes()


@routes.get("/api/audit", scope="admin")
async def list_audit_entries(call: Call, query: PageQuery) -> Page[AuditEntry]:
    """Sign-ins and changes, newest first."""
    entries = await list_audit(call.db, before=query.after(int), limit=query.limit + 1)
    return page(entries, query, key=lambda entry: entry.id)
