"""A small painter in image fractions, with smooth curves and soft shading."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from scipy.interpolate import CubicSpline

ASPECT = 302 / 400
OVERSAMPLING = 2


def mix(first, second, share):
    return tuple(round(a + (b - a) * share) for a, b in zip(first, second, strict=True))


def darker(colour, share):
    return mix(colour, (25, 12, 12), share)


def lighter(colour, share):
    return mix(colour, (255, 252, 245), share)


def curve(*points, closed=False):
    """A smooth line through the points."""
    points = np.array([*points, points[0]] if closed else points, dtype=float)
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T) ** 0.5)]
    spline = CubicSpline(along, points, bc_type="periodic" if closed else "natural")
    return [tuple(point) for point in spline(np.linspace(0, along[-1], 24 * len(points)))]


def oval(x, y, radius, height_radius=None):
    """A circle of this share of the width, unless a share of the height is given too."""
    turn = np.linspace(0, 2 * np.pi, 90)
    height_radius = height_radius or radius * ASPECT
    return list(zip(x + radius * np.cos(turn), y + height_radius * np.sin(turn), strict=True))


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def mirrored(points):
    return [(1 - x, y) for x, y in points]


class Canvas:
    def __init__(self, height_px, top_colour, bottom_colour):
        self.final_size = (round(height_px * ASPECT), height_px)
        self.size = tuple(OVERSAMPLING * side for side in self.final_size)
        self.image = Image.composite(
            Image.new("RGB", self.size, bottom_colour),
            Image.new("RGB", self.size, top_colour),
            Image.linear_gradient("L").resize(self.size),
        )

    def fill(self, points, colour, opacity=1.0, blur=0.0, inside=None):
        """Paint a shape, and return its mask so that others can be kept inside it."""
        mask = Image.new("L", self.size)
        pixels = [(x * self.size[0], y * self.size[1]) for x, y in points]
        ImageDraw.Draw(mask).polygon(pixels, fill=round(255 * opacity))
        if blur:
            mask = mask.filter(ImageFilter.GaussianBlur(float(blur * self.size[0])))
        if inside:
            mask = ImageChops.multiply(mask, inside)
        self.image.paste(colour, mask=mask)
        return mask

    def stroke(self, points, colour, width, taper=True, **style):
        points = np.array(points) / [1, ASPECT]
        heading = np.gradient(points, axis=0)
        normal = heading[:, ::-1] * [1, -1] / np.hypot(*heading.T)[:, None]
        swell = np.sin(np.linspace(0.25, np.pi - 0.1, len(points))) ** 0.6 if taper else 1
        side = normal * np.reshape(swell * width / 2, (-1, 1))
        outline = np.r_[points + side, (points - side)[::-1]] * [1, ASPECT]
        return self.fill(outline, colour, **style)

    def save(self, path):
        self.image.resize(self.final_size, Image.Resampling.LANCZOS).save(path, quality=85)
