"""Reading a 500,000-row file must take at most 12 times as long as a 50,000-row one."""

import time

from postbox.handlers.imports.files.reading import read_file
from postbox.handlers.youtube.standin.world import made_up_id

LAYOUTS = {
    "Takeout CSV": (
        "Channel Id,Channel Url,Channel Title",
        'UC{id},http://www.youtube.com/channel/UC{id},"Tea, {n}"',
    ),
    "list of URLs": ("URL", "https://www.youtube.com/@creator{n}?si={id}"),
}


def best_seconds(header: str, row: str, count: int) -> float:
    data = "\n".join(
        [header, *(row.format(n=n, id=made_up_id(str(n), 16)) for n in range(count))]
    ).encode()
    times = []
    for _ in range(2):
        started = time.perf_counter()
        found = len(read_file(data).items)
        times.append(time.perf_counter() - started)
        assert found == count
    return min(times)


if __name__ == "__main__":
    for name, layout in LAYOUTS.items():
        small = best_seconds(*layout, 50_000)
        large = best_seconds(*layout, 500_000)
        print(
            f"{name}: 50,000 rows {small:.2f} s, 500,000 rows {large:.2f} s, "
            f"{large / small:.1f}x (target: 12)"
        )
