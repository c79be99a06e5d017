"""Write a `nav_msgs/OccupancyGrid` as the files that Waypost trains on."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml


def write_map(grid: Any, folder: Path) -> Path:
    """Returns the YAML file. The origin's yaw is dropped, as Nav2's costmaps and AMCL ignore it."""
    info = grid.info
    # In raw mode a pixel is the occupancy itself, and -1 for unknown wraps to 255.
    cells = np.array(grid.data, np.int8).reshape(info.height, info.width)[::-1]
    header = f"P5\n{info.width} {info.height}\n255\n".encode()
    (folder / "map.pgm").write_bytes(header + cells.tobytes())
    fields = {
        "image": "map.pgm",
        "mode": "raw",
        "resolution": float(str(np.float32(info.resolution))),  # 0.05, not 0.05000000074.
        "origin": [info.origin.position.x, info.origin.position.y, 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.25,
    }
    (folder / "map.yaml").write_text(yaml.safe_dump(fields))
    return folder / "map.yaml"
