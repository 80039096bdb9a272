"""Small files in other tools' formats."""

import numpy as np

from gazescreen.protocol.screen import STUDY_SCREEN

SCREEN = STUDY_SCREEN
VALIDATION_POINTS = [(960, 540), (217, 146), (1703, 146), (217, 934), (1703, 934)]


def asc_block(start_ms, eyes, rows, rate_hz=1000):
    lines = [
        f"START\t{start_ms} \t{eyes}\tSAMPLES\tEVENTS",
        f"SAMPLES\tGAZE\t{eyes}\tRATE\t{rate_hz}.00",
    ]
    return lines + ["\t".join(map(str, row)) + "\t..." for row in rows]


def asc_validation(time_ms, offset_px):
    return [
        f"MSG\t{time_ms} VALIDATE L POINT {index}  LEFT  at {x},{y}  "
        f"OFFSET {offset_px / 43:.2f} deg.  {offset_px},0.0 pix."
        for index, (x, y) in enumerate(VALIDATION_POINTS)
    ]


def asc_text(*parts):
    head = ["** CONVERTED FROM a.edf", "MSG\t1 DISPLAY_COORDS 0 0 1919 1079"]
    return "\n".join(line for part in (head, *parts) for line in part) + "\n"


def asc_of(session, before=(), after=()):
    """A session's left eye and slides, as a lab's EyeLink script would have recorded them."""
    samples, start_ms = session.samples, 100_000
    pixels = samples["gaze"][:, 0] * (SCREEN.width_px, SCREEN.height_px)
    rows = [
        (round(start_ms + 1000 * time_s), *(np.round(xy, 1) if valid else ".."), 900)
        for time_s, xy, valid in zip(samples["time_s"], pixels, samples["valid"][:, 0], strict=True)
    ]
    marks = [
        f"MSG\t{round(start_ms + 1000 * each.onset_s)} SLIDE {each.slide}"
        for each in session.presentations
    ]
    return asc_text(before, asc_block(start_ms, "LEFT", rows, 30), marks, after)


def plain_text(rows=60, header="time_ms,x_px,y_px"):
    lines = (f"{20 * index},{100 + index}.5,{300 - index}.25" for index in range(rows))
    return "\n".join([header, *lines]) + "\n"


def studio_text(rows=30):
    header = (
        "ParticipantName\tRecordingResolution\tMediaName\tRecordingTimestamp\tStudioEvent\t"
        "GazePointLeftX (ADCSpx)\tGazePointLeftY (ADCSpx)\tGazePointRightX (ADCSpx)\t"
        "GazePointRightY (ADCSpx)\tPupilLeft\tPupilRight\tValidityLeft\tValidityRight"
    )
    lines = [header, "P1\t1920 x 1080\t\t0\tImageStart" + "\t" * 8]
    for index in range(rows):
        right = "\t" if index % 3 else "970\t545"
        lines.append(
            f'P1\t1920 x 1080\ta"b.png\t{8 * index}\t\t960\t540\t{right}'
            f"\t3,125\t\t0\t{4 if index % 3 else 0}"
        )
    return "\ufeff" + "\r\n".join(lines) + "\r\n"


def gazepoint_text(media=("slide1", "slide2"), rows=20, rounded_ticks=False):
    lines = ["MEDIA_NAME,TIME(2022/09/19 13:34:49.156),TIMETICK(f=10000000),BPOGX,BPOGY,BPOGV,"]
    for number, name in enumerate(media):
        for index in range(rows):
            tick = 5_880_000_000_000 + 10_000_000 * number + 200_000 * index
            ticks = "5.88E+12" if rounded_ticks else tick
            lines.append(f"{name},{index / 50},{ticks},0.25,0.75,{int(index != 3)},")
    return "\n".join(lines) + "\n"
