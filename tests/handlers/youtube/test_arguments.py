import pytest


@pytest.mark.parametrize(
    ("name", "field", "value", "others"),
    [
        ("RefreshSocialProfile", "profile_id", 2**63, {}),
        ("SyncYouTubeVideoStats", "profile_id", 2**63, {}),
        ("ImportWatcherFromUrl", "item_id", 2**63, {}),
        ("FetchNewYouTubeVideo", "video_id", "Pb0xDemo_1A,Pb0xDemo_2A", {}),
        ("ResolveRelatedChannelRelationship", "channel_id", "@tea", {"profile_id": 1}),
    ],
)
async def test_an_id_that_would_fail_its_whole_chunk_is_refused_at_dispatch(
    tube, name, field, value, others
):
    job = {"name": name, "args": {field: value, **others}}
    async with tube.service.client.post("/api/jobs", json=job) as response:
        assert response.status == 422
        assert field in await response.text()
