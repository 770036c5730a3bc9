"""What the AI jobs have found."""

from postbox.handlers.ai.store import insights
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()


@routes.get("/api/profiles/{id}/insights", scope="read", errors=(404,))
async def get_insights(call: Call, id: Id) -> insights.Insights:
    """A profile's language, category, tags and summary, and the model behind each answer."""
    if found := await insights.of_profile(call.db, id):
        return found
    raise Problem(404, f"There is no profile {id}.")
