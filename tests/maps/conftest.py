import numpy as np
import pytest
from PIL import Image

import waypost

KEYS = {
    "resolution": 0.05,
    "origin": "[0.0, 0.0, 0.0]",
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.196,
}


def _write_ros_map(folder, pixels, name="map", suffix=".pgm", **keys):
    Image.fromarray(np.asarray(pixels, getattr(pixels, "dtype", np.uint8))).save(
        folder / f"{name}{suffix}"
    )
    keys = {"image": name + suffix} | KEYS | keys
    path = folder / f"{name}.yaml"
    path.write_text(
        "".join(f"{key}: {value}\n" for key, value in keys.items() if value is not None)
    )
    return path


@pytest.fixture
def ros_map(tmp_path):
    """Writes an image and its YAML, whose path it returns. A key given as None is left out."""
    return lambda pixels, **keys: _write_ros_map(tmp_path, pixels, **keys)


@pytest.fixture
def text_model(tmp_path):
    def train(text, **settings):
        (tmp_path / "map.txt").write_text(text)
        return waypost.train(tmp_path / "map.txt", **settings)

    return train


@pytest.fixture(scope="session")
def flat_path(tmp_path_factory):
    """8 m by 5 m at 5 cm, with its corner at (0, 0).

    A wall at x = 4 has wide doors at y = 1 and y = 4, and a slit at y = 2.5. Unknown cells fill
    x > 7, y > 4. A closet at x < 1.5, y > 3.5 has only a slit, at y = 4.3.
    """
    grey = np.full((100, 160), 254, np.uint8)
    grey[:, 79:81] = 0
    grey[10:30, 79:81] = grey[70:90, 79:81] = grey[47:53, 79:81] = 254
    grey[:20, 140:] = 205
    grey[:30, 29] = grey[29, :30] = 0
    grey[11:17, 29] = 254
    return _write_ros_map(tmp_path_factory.mktemp("flat"), grey, name="flat")


@pytest.fixture(scope="session")
def flat(flat_path):
    return waypost.train(flat_path, destinations=32)
