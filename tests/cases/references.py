"""What the gallery's data files hold, computed without vkrun. `references.py FOLDER` writes them."""
import sys
from pathlib import Path

import numpy as np
from PIL import Image


def rings():
    y, x = np.mgrid[:48, :75]
    radius = np.hypot(x - 37, y - 24)
    return np.dstack([(radius // 4 % 2) * 255, x * 3, (x // 8 + y // 8) % 2 * 200, x * 0 + 255]).astype("u1")


def rings_blurred(sigma=1.5):
    reach = int(np.ceil(3 * sigma))
    weights = np.exp(-np.arange(-reach, reach + 1) ** 2 / (2 * sigma**2))
    picture = rings().astype(float)
    for axis in (1, 0):
        picture = np.apply_along_axis(
            lambda line: np.convolve(np.pad(line, reach, "edge"), weights / weights.sum(), "valid"), axis, picture
        )
    return picture.round().astype("u1")


def mandelbrot(width=480, height=320, turns=60):
    y, x = np.mgrid[:height, :width] + 0.5
    c = -0.6 + ((x - width / 2) + 1j * (y - height / 2)) * 3.6 / width
    z, lasted = np.zeros_like(c), np.zeros(c.shape)
    for _ in range(turns):
        inside = abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        lasted += inside
    heat = np.where(lasted < turns, np.sqrt(lasted / turns), 0)
    return (np.dstack([heat**2, heat, np.sqrt(heat), heat * 0 + 1]) * 255).round().astype("u1")


def weights():
    i = np.arange(200)
    features = np.stack([np.sin(i), np.cos(3 * i), i * 0 + 1], 1)
    labels = features[:, 0] - 2 * features[:, 1] > 0.5
    learnt = np.zeros(3)
    for k in range(100):
        learnt -= 2 / (1 + k / 50) * features.T @ (1 / (1 + np.exp(-features @ learnt)) - labels) / len(i)
    return learnt


PICTURES = [rings, rings_blurred, mandelbrot]

if __name__ == "__main__":
    for make in PICTURES:
        Image.fromarray(make()).save(Path(sys.argv[1], f"{make.__name__}.png"), optimize=True)
    np.savetxt(Path(sys.argv[1], "weights.txt"), weights(), "%.8g")
