"""The `[gemini]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from postbox.config.section import Secret, Section

LanguageTag = Annotated[str, Meta(pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})?\Z")]


class GeminiSettings(Section):
    """Language, category, description and tag work, done by Google's Gemini API."""

    api_key: Annotated[Secret, Meta(description="Without a key, the AI jobs wait.")] = ""
    api_url: Annotated[str, Meta(description="The API's address, up to /v1beta.")] = (
        "https://generativelanguage.googleapis.com/v1beta"
    )
    model: Annotated[str, Meta(min_length=1, description="The model to ask.")] = (
        "gemini-3.5-flash-lite"
    )
    thinking_level: Annotated[
        Literal["", "MINIMAL", "LOW", "MEDIUM", "HIGH"],
        Meta(description="Empty leaves it to the model."),
    ] = ""
    max_output_tokens: Annotated[
        int, Meta(ge=256, description="The longest answer. The model's thinking counts toward it.")
    ] = 16_384
    profiles_per_request: Annotated[
        int,
        Meta(
            ge=1,
            le=10,
            description="Profiles that share a request. 1 sends them singly.",
        ),
    ] = 10
    languages: Annotated[
        tuple[LanguageTag, ...],
        Meta(min_length=1, description="The languages into which descriptions are translated."),
    ] = ("de", "es", "fr")
    tags_per_chunk: Annotated[
        int, Meta(ge=2, le=1000, description="Tags compared in one request.")
    ] = 200
