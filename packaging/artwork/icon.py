"""Draw the application's icon: an eye over the four image places."""

from pathlib import Path

from PIL import Image, ImageDraw

SIZE_PX = 1024
TEAL, PALE, ORANGE = "#12606e", "#3f8490", "#f0a04b"


def draw_icon() -> Image.Image:
    icon = Image.new("RGBA", (SIZE_PX, SIZE_PX))
    pen = ImageDraw.Draw(icon)
    pen.rounded_rectangle((40, 40, 984, 984), 200, TEAL)
    for left in (170, 554):
        for top in (150, 544):
            pen.rounded_rectangle((left, top, left + 300, top + 330), 40, PALE)
    lid = [(x, 230 * (1 - (x / 400) ** 2)) for x in range(-400, 401, 8)]
    pen.polygon([(512 + side * x, 512 + side * y) for side in (1, -1) for x, y in lid], "white")
    pen.circle((512, 512), 165, TEAL)
    pen.circle((512, 512), 75, ORANGE)
    return icon.resize((256, 256), Image.Resampling.LANCZOS)


if __name__ == "__main__":
    draw_icon().save(Path(__file__).parents[2] / "stimuli" / "icon.png")
