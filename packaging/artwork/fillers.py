"""Neutral pictures for the filler slides: places and things, with no people or animals."""

import colorsys

import numpy as np
from canvas import Canvas, box, curve, darker, lighter, mirrored, mix, oval

HEIGHT_PX = 560
WHITE = (245, 244, 238)


def _colour(random, hues=(0, 1), saturation=0.4, value=0.65):
    rgb = colorsys.hsv_to_rgb(
        random.uniform(*hues) % 1,
        saturation * random.uniform(0.7, 1.2),
        value * random.uniform(0.85, 1.15),
    )
    return tuple(min(255, round(255 * channel)) for channel in rgb)


def _outdoors(random):
    sky = _colour(random, (0.53, 0.62), 0.35, 0.8)
    canvas = Canvas(HEIGHT_PX, sky, lighter(_colour(random, (0.05, 0.2), 0.2, 0.85), 0.5))
    for x, y in random.uniform([0, 0.05], [1, 0.35], (3, 2)):
        canvas.fill(oval(x, y, random.uniform(0.12, 0.25), 0.025), WHITE, 0.6, 0.015)
    return canvas, lighter(sky, 0.45)


def _indoors(random, table_y=0.72):
    wall, table = (
        _colour(random, saturation=0.13, value=0.8),
        _colour(random, (0.06, 0.1), 0.45, 0.58),
    )
    canvas = Canvas(HEIGHT_PX, lighter(wall, 0.2), darker(wall, 0.12))
    canvas.fill(box(0, table_y, 1, 1), table)
    canvas.fill(box(0, table_y, 1, table_y + 0.02), darker(table, 0.3), 0.5, 0.01)
    return canvas


def _ridge(canvas, random, y, height, colour, rugged=False):
    count = 8 if rugged else 4
    points = list(
        zip(np.linspace(-0.1, 1.1, count), y + random.uniform(-height, height, count), strict=True)
    )
    return canvas.fill([*(points if rugged else curve(*points)), (1.1, 1), (-0.1, 1)], colour)


def _rounded(canvas, outline, colour):
    """A solid object, lit from the left, with its shadow."""
    (left, top), (right, bottom) = np.min(outline, axis=0), np.max(outline, axis=0)
    width, middle = right - left, (top + bottom) / 2
    canvas.fill(oval(left + 0.65 * width, bottom, 0.55 * width, 0.015), (30, 22, 18), 0.35, 0.012)
    body = canvas.fill(outline, colour)
    canvas.fill(box(right - 0.25 * width, 0, 1.2, 1), darker(colour, 0.45), 0.7, 0.12 * width, body)
    shine = oval(left + 0.3 * width, middle, 0.07 * width, 0.25 * (bottom - top))
    canvas.fill(shine, WHITE, 0.4, 0.06 * width, body)
    return body


def _vessel(canvas, random, x, base_y, height, width):
    radii = width * random.uniform([0.2, 0.2, 0.6, 0.75, 0.45], [0.55, 0.4, 1, 1, 0.7])
    side = curve(*zip(radii, base_y - height * np.array([1, 0.8, 0.55, 0.28, 0]), strict=True))
    colour = _colour(random)
    body = _rounded(
        canvas, [(x - r, y) for r, y in side] + [(x + r, y) for r, y in side[::-1]], colour
    )
    band_y = base_y - height * random.uniform(0.25, 0.5)
    canvas.fill(box(0, band_y, 1, band_y + 0.02), WHITE, 0.45, inside=body)


def mountains(random):
    canvas, haze = _outdoors(random)
    rock = _colour(random, (0.3, 0.65), 0.35, 0.4)
    for layer in range(5):
        colour = mix(haze, rock, 0.25 + 0.18 * layer)
        ridge = _ridge(canvas, random, 0.38 + 0.12 * layer, 0.1 - 0.012 * layer, colour, layer < 3)
        canvas.fill(box(-1, 0.52 + 0.12 * layer, 2, 2), haze, 0.35, 0.06, ridge)
    return canvas


def trees(random):
    canvas, haze = _outdoors(random)
    green, pines = _colour(random, (0.18, 0.36), 0.5, 0.55), random.random() < 0.5
    for layer in range(3):
        y, size = 0.55 + 0.14 * layer, 0.06 + 0.05 * layer
        _ridge(canvas, random, y - 0.04, 0.03, mix(haze, green, 0.45 + 0.2 * layer))
        for x in random.uniform(0.08, 0.92, 5 - layer * 2):
            leaf = mix(
                haze, darker(_colour(random, (0.12, 0.38), 0.55, 0.5), 0.1), 0.6 + 0.2 * layer
            )
            canvas.fill(box(x - size / 9, y - size, x + size / 9, y + 0.03), (96, 72, 54))
            for tier in range(4):
                top, reach = y - size * (1.5 + 0.45 * tier), size * (1.1 - 0.2 * tier)
                cone = [(x, top), (x + reach, top + size), (x - reach, top + size)]
                crown = oval(
                    x + size * random.uniform(-0.5, 0.5), y - size * (1.1 + 0.25 * tier), size * 0.8
                )
                canvas.fill(cone if pines else crown, lighter(leaf, 0.05 * tier))
    return canvas


def boats(random):
    canvas, haze = _outdoors(random)
    horizon, water = random.uniform(0.45, 0.6), _colour(random, (0.5, 0.6), 0.5, 0.58)
    _ridge(canvas, random, horizon - 0.03, 0.05, darker(haze, 0.2))
    canvas.fill(box(0, horizon, 1, 1), water)
    for x, y in random.uniform([0, horizon], [1, 1], (28, 2)):
        canvas.fill(oval(x, y, 0.3 * (y - horizon) + 0.02, 0.002), WHITE, 0.3)
    for size in (0.08, random.uniform(0.2, 0.28)):
        x, y = random.uniform(0.28, 0.72), horizon + size * 0.9
        for shape, colour in (
            ([(0, -1.8), (0.8, -0.15), (0, -0.15)], WHITE),
            ([(-0.06, -1.55), (-0.06, -0.15), (-0.75, -0.15)], _colour(random, value=0.85)),
            (box(-0.04, -1.85, -0.01, 0), (80, 64, 52)),
            ([(-0.9, -0.05), (0.9, -0.05), (0.65, 0.2), (-0.6, 0.2)], _colour(random, value=0.45)),
        ):
            canvas.fill([(x + a * size, y + b * size) for a, b in shape], colour)
    return canvas


def houses(random):
    canvas, _ = _outdoors(random)
    left = random.uniform(-0.15, 0)
    while left < 1:
        width, floors = random.uniform(0.28, 0.4), random.integers(3, 6)
        top, wall = 0.86 - 0.115 * floors, _colour(random, saturation=0.28, value=0.78)
        canvas.fill(box(left, top, left + width, 0.88), wall)
        roof = [(left - 0.01, top), (left + width / 2, top - 0.1), (left + width + 0.01, top)]
        canvas.fill(roof, _colour(random, (0, 0.08), 0.4, 0.45))
        for floor, column in np.ndindex(floors, 3):
            x, y = left + width * (0.2 + 0.3 * column), top + 0.03 + 0.115 * floor
            foot = 0.88 if (floor, column) == (floors - 1, 1) else y + 0.06
            canvas.fill(box(x - 0.032, y - 0.006, x + 0.032, foot + 0.006), WHITE)
            canvas.fill(box(x - 0.024, y, x + 0.024, foot), (78, 98, 116))
        left += width
    canvas.fill(box(0, 0.88, 1, 1), (140, 138, 134))
    return canvas


def pottery(random):
    canvas = _indoors(random)
    for row, x in enumerate(random.permutation([0.27, 0.5, 0.73])):
        _vessel(canvas, random, x, 0.78 + 0.05 * row, random.uniform(0.45, 0.6) - 0.13 * row, 0.16)
    return canvas


def plant(random):
    canvas = _indoors(random, 0.8)
    breadth = random.uniform(0.05, 0.14)
    for lean in random.permutation(np.linspace(-1, 1, random.integers(7, 12))):
        tip = (0.5 + 0.4 * lean, 0.12 + 0.3 * lean**2 + random.uniform(0, 0.15))
        stem = curve((0.5, 0.7), (0.5 + 0.14 * lean, tip[1] * 0.6 + 0.25), tip)
        green = _colour(random, (0.24, 0.4), 0.5, 0.5)
        canvas.stroke(stem[22:], green, breadth)
        canvas.stroke(stem, lighter(green, 0.2), 0.008)
    _rounded(canvas, [(0.33, 0.67), (0.67, 0.67), (0.62, 0.9), (0.38, 0.9)], _colour(random))
    return canvas


def books(random):
    canvas = _indoors(random, 0.93)
    for shelf_y in (0.3, 0.61, 0.92):
        left, end = random.uniform(0.04, 0.15), random.uniform(0.55, 0.68)
        while left < end:
            width, top = random.uniform(0.05, 0.1), shelf_y - random.uniform(0.15, 0.24)
            canvas.fill(box(left, top, left + width - 0.005, shelf_y), _colour(random, value=0.55))
            canvas.fill(box(left + 0.01, top + 0.03, left + width - 0.015, top + 0.05), WHITE, 0.6)
            left += width
        _vessel(canvas, random, 0.87, shelf_y, random.uniform(0.1, 0.2), 0.07)
        canvas.fill(box(0, shelf_y, 1, shelf_y + 0.022), (118, 88, 62))
    return canvas


def fruit(random):
    canvas = _indoors(random, 0.6)
    _vessel(canvas, random, random.choice([0.24, 0.76]), 0.66, 0.48, 0.14)
    for x, y in [(0.5, 0.53), (0.39, 0.6), (0.62, 0.59), (0.3, 0.66), (0.5, 0.66), (0.7, 0.66)]:
        _rounded(
            canvas, oval(x, y, random.uniform(0.09, 0.11)), _colour(random, (0, 0.24), 0.68, 0.78)
        )
    half = [(0.15, 0.68), (0.24, 0.8), (0.38, 0.86)]
    _rounded(canvas, curve(*half, *mirrored(half)[::-1]), _colour(random, (0.45, 0.7)))
    return canvas


def tiles(random):
    hue, columns = random.random(), random.integers(3, 5)
    palette = [_colour(random, (hue, hue + 0.25), 0.35, value) for value in (0.45, 0.6, 0.75, 0.9)]
    canvas = Canvas(HEIGHT_PX, WHITE, WHITE)
    width, height = 1 / columns, 1 / (columns + 1)
    for column, row in np.ndindex(columns, columns + 1):
        back, front = (palette[index] for index in random.permutation(4)[:2])
        corners = box(column * width, row * height, (column + 1) * width, (row + 1) * height)
        tile = canvas.fill(corners, back)
        canvas.fill(oval(*corners[random.integers(4)], width, height), front, inside=tile)
    return canvas


SUBJECTS = [mountains, pottery, houses, plant, boats, books, trees, fruit, tiles]
