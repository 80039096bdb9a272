"""Practice faces, with eyes, nose and mouth inside the study's regions."""

from canvas import Canvas, box, curve, darker, lighter, mirrored, mix, oval

SKINS = [
    (240, 200, 175),
    (198, 146, 108),
    (228, 182, 148),
    (150, 102, 74),
    (236, 192, 166),
    (214, 168, 124),
]
HAIRS = [(120, 78, 44), (38, 30, 30), (168, 126, 72), (30, 24, 24), (92, 52, 34), (70, 62, 60)]
IRISES = [(84, 124, 150), (78, 50, 32), (92, 116, 78), (58, 38, 28), (110, 82, 46), (66, 44, 32)]
SHIRT = (120, 128, 136)
EYE_Y, MOUTH_Y = 0.355, 0.735


def draw_face(random, look, woman, happy):
    """`look` picks the colouring; the same `random` state gives the same person."""
    skin, hair, iris = SKINS[look], HAIRS[(look + 2 * woman * (look % 2)) % 6], IRISES[look]
    canvas = Canvas(800, (186, 188, 186), (160, 163, 163))
    jaw = random.uniform(-0.015, 0.02) + (0 if woman else 0.035)
    spacing, nose, lips, parting = random.uniform(-1, 1, 4)
    _head(canvas, skin, hair, woman, jaw)
    for side in (list, mirrored):
        canvas.fill(side(oval(0.24, 0.56 - 0.02 * happy, 0.09)), (214, 104, 96), 0.2, 0.045)
        _eye(canvas, side, 0.305 + 0.008 * spacing, skin, iris, woman, happy)
        _brow(canvas, side, hair, woman, happy)
    _nose(canvas, skin, 0.082 + 0.01 * nose + 0.008 * happy - 0.008 * woman)
    lip = mix(darker(skin, 0.12), (176, 72, 80), 0.55 if woman else 0.3)
    (_smile if happy else _frown)(canvas, skin, lip, 0.022 + 0.003 * lips + 0.006 * woman)
    _fringe(canvas, random, hair, 0.5 + 0.2 * parting, woman)
    return canvas


def _head(canvas, skin, hair, woman, jaw):
    if woman:
        canvas.fill(oval(0.5, 0.45, 0.56, 0.72), darker(hair, 0.3))
    canvas.fill(oval(0.5, 1.13, 0.62, 0.17), SHIRT)
    neck = canvas.fill(box(0.28 - jaw, 0.7, 0.72 + jaw, 1), darker(skin, 0.1))
    canvas.fill(oval(0.5, 0.84, 0.3, 0.15), darker(skin, 0.5), 0.7, 0.03, neck)
    for side in () if woman else (list, mirrored):
        canvas.fill(side(oval(0.065, 0.44, 0.045, 0.1)), darker(skin, 0.1))
        canvas.fill(side(oval(0.062, 0.44, 0.018, 0.06)), darker(skin, 0.35), 0.7, 0.008)
    half = [(0.18, -0.02), (0.085, 0.2), (0.08, 0.45), (0.14 - jaw, 0.7), (0.3 - jaw, 0.88)]
    outline = curve((0.5, -0.12), *half, (0.5, 0.955), *mirrored(half)[::-1], closed=True)
    face = canvas.fill(outline, darker(skin, 0.2))
    canvas.fill([(0.49 + (x - 0.5) * 0.88, y * 0.975) for x, y in outline], skin, 1, 0.045, face)
    canvas.fill(oval(0.48, 0.15, 0.22, 0.07), lighter(skin, 0.4), 0.5, 0.05)
    canvas.fill(oval(0.5, 0.89, 0.07, 0.025), lighter(skin, 0.35), 0.5, 0.02)


def _eye(canvas, side, x, skin, iris, woman, happy):
    y, lash = EYE_Y, (44, 28, 26)
    outer, inner = (x - 0.092, y + (0.003 if happy else 0.014)), (x + 0.088, y + 0.008)
    rise = (0.025, 0.026) if happy else (0.013, 0.027)
    upper = curve(outer, (x - 0.04, y - rise[0]), (x + 0.035, y - rise[1]), inner)
    lower = curve(inner, (x, y + (0.016 if happy else 0.03)), outer)
    canvas.fill(side(oval(x + 0.015, y - 0.015, 0.115, 0.05)), darker(skin, 0.4), 0.4, 0.025)
    white = canvas.fill(side(upper + lower), (244, 240, 235))
    for radius, colour in ((0.041, darker(iris, 0.6)), (0.036, iris), (0.017, (14, 12, 14))):
        canvas.fill(side(oval(x + 0.002, y - 0.002, radius)), colour, inside=white)
    canvas.stroke(side(upper), lash, 0.03, opacity=0.4, blur=0.007, inside=white)
    centre_x = side([(x + 0.002, y)])[0][0]
    canvas.fill(oval(centre_x - 0.013, y - 0.009, 0.0075), (255, 255, 255), 0.9)
    canvas.stroke(side(upper), lash, 0.014 if woman else 0.01)
    crease = darker(skin, 0.5)
    canvas.stroke(side(lower), crease, 0.005, opacity=0.8)
    canvas.stroke(side([(a, b - 0.017) for a, b in upper]), crease, 0.005, opacity=0.5, blur=0.002)
    canvas.stroke(side([(a, b + 0.02) for a, b in lower]), crease, 0.008, opacity=0.3, blur=0.005)
    for fan in (-0.014, 0.004, 0.022) if happy else ():
        line = curve((x - 0.105, y + fan / 3), (x - 0.125, y + fan * 0.6), (x - 0.15, y + fan))
        canvas.stroke(side(line), crease, 0.004, opacity=0.35, blur=0.002)


def _brow(canvas, side, hair, woman, happy):
    heights = (0.272, 0.254, 0.252, 0.282) if happy else (0.228, 0.256, 0.279, 0.303)
    line = curve(*zip((0.425, 0.345, 0.255, 0.175), heights, strict=True))
    canvas.stroke(side(line), darker(hair, 0.2), 0.024 if woman else 0.036, blur=0.003)
    if not happy:
        furrow = curve((0.468, 0.205), (0.474, 0.245), (0.466, 0.285))
        canvas.stroke(side(furrow), (70, 40, 30), 0.008, opacity=0.22, blur=0.004)


def _nose(canvas, skin, half_width):
    shade, wing = darker(skin, 0.45), 0.5 - half_width
    canvas.fill(oval(0.505, 0.618, half_width * 0.85, 0.016), shade, 0.45, 0.012)
    for side, opacity in ((list, 0.2), (mirrored, 0.38)):
        bridge = curve((0.445, 0.34), (0.458, 0.45), (wing + 0.015, 0.56))
        canvas.stroke(side(bridge), shade, 0.03, opacity=opacity, blur=0.014)
        flare = curve((wing + 0.015, 0.55), (wing - 0.005, 0.587), (wing + 0.022, 0.61))
        canvas.stroke(side(flare), shade, 0.009, opacity=0.65, blur=0.003)
        canvas.fill(side(oval(wing + 0.04, 0.602, 0.02, 0.008)), darker(skin, 0.72), 0.9, 0.003)
    canvas.fill(oval(0.495, 0.562, 0.026), lighter(skin, 0.5), 0.6, 0.012)
    canvas.fill(oval(0.495, 0.45, 0.012, 0.09), lighter(skin, 0.4), 0.5, 0.01)


def _across(half_width, corner_y, quarter_y, middle_y):
    half = [(0.5 - half_width, corner_y), (0.5 - half_width * 0.45, quarter_y)]
    return curve(*half, (0.5, middle_y), *mirrored(half)[::-1])


def _smile(canvas, skin, lip, fullness):
    y, corner = MOUTH_Y, MOUTH_Y - 0.048
    for side in (list, mirrored):
        fold = curve((0.395, 0.575), (0.3, 0.635), (0.268, 0.7), (0.29, 0.765))
        canvas.stroke(side(fold), darker(skin, 0.45), 0.014, opacity=0.45, blur=0.007)
    top, bottom = (
        _across(0.19, corner, y - 0.033, y - 0.028),
        _across(0.19, corner, y + 0.03, y + 0.045),
    )
    canvas.fill(oval(0.5, y + 0.088, 0.08, 0.012), darker(skin, 0.4), 0.4, 0.012)
    outer_top = _across(0.2, corner - 0.003, y - 0.033 - fullness * 0.7, y - 0.028 - fullness * 0.7)
    outer_bottom = _across(0.2, corner - 0.003, y + 0.03 + fullness, y + 0.045 + fullness * 1.1)
    canvas.fill(outer_top + outer_bottom[::-1], lip, blur=0.002)
    opening = canvas.fill(top + bottom[::-1], (84, 30, 36))
    canvas.fill(oval(0.5, y + 0.05, 0.08, 0.025), (180, 84, 90), blur=0.005, inside=opening)
    edge = _across(0.165, corner + 0.012, y + 0.004, y + 0.013)
    teeth = canvas.fill([(0.3, 0.6), *edge, (0.7, 0.6)], (248, 245, 236), inside=opening)
    for x in (0.5, 0.455, 0.545, 0.417, 0.583, 0.385, 0.615):
        canvas.fill(box(x - 0.0012, 0.6, x + 0.0012, 0.8), (190, 178, 164), 0.6, inside=teeth)
    canvas.fill(oval(0.49, y + 0.045 + fullness / 2, 0.05, 0.004), lighter(lip, 0.5), 0.6, 0.004)


def _frown(canvas, skin, lip, fullness):
    y, corner = MOUTH_Y - 0.008, MOUTH_Y + 0.036
    shade = darker(skin, 0.45)
    for side in (list, mirrored):
        fold = curve((0.35, corner - 0.015), (0.33, corner + 0.015), (0.328, corner + 0.05))
        canvas.stroke(side(fold), shade, 0.014, opacity=0.4, blur=0.007)
    canvas.stroke(
        _across(0.09, y + 0.075, y + 0.058, y + 0.054), shade, 0.025, opacity=0.5, blur=0.01
    )
    seam = _across(0.148, corner, y + 0.004, y)
    upper = _across(0.148, corner, y - fullness * 0.9, y - fullness * 0.9)
    lower = _across(0.14, corner, y + fullness * 1.5, y + fullness * 1.5)
    canvas.fill(upper + seam[::-1], darker(lip, 0.15), blur=0.002)
    canvas.fill(seam + lower[::-1], lip, blur=0.002)
    canvas.stroke(seam, darker(lip, 0.65), 0.008, blur=0.001)
    canvas.fill(oval(0.49, y + fullness * 0.75, 0.045, 0.005), lighter(lip, 0.5), 0.6, 0.005)


def _fringe(canvas, random, hair, parting, woman):
    for side, start in ((list, parting), (mirrored, 1 - parting)):
        if woman:
            edge = curve((start, 0.02), (0.2, 0.11), (0.1, 0.3), (0.075, 0.6), (0.1, 0.95))
            back = [(-0.05, 1), (-0.05, -0.1), (start, -0.1)]
        else:
            edge = curve((start, 0.06), (0.2, 0.075), (0.125, 0.2), (0.085, 0.39))
            back = [*curve((0.05, 0.33), (0.025, 0.15), (0.1, -0.05)), (start, -0.1)]
        canvas.stroke(side(edge), (40, 24, 20), 0.04, opacity=0.3, blur=0.015)
        mass = canvas.fill(side(edge + back), hair, blur=0.002)
        for depth in random.uniform(0, 0.16, 22):
            strand = side([(x - depth * (0.2 + y), y - depth * (0.9 - y)) for x, y in edge])
            tone = random.choice([lighter, darker])(hair, random.uniform(0.05, 0.25))
            canvas.stroke(strand, tone, 0.006, opacity=0.6, inside=mass)
