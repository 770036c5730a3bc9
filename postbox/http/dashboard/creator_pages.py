"""The pages that exist only while creators are enabled."""

from postbox.http.dashboard.pages import CREATORS, serve_sections
from postbox.http.routing import Routes

routes = Routes()
serve_sections(routes, CREATORS)
