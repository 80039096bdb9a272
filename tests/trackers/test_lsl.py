from contextlib import closing

import numpy as np
import pytest

from gazescreen.gaze.samples import count_lost
from gazescreen.protocol.screen import STUDY_SCREEN
from gazescreen.trackers.addresses import make_tracker
from gazescreen.trackers.link import TrackerLink
from gazescreen.trackers.lsl_channels import (
    Channel,
    ChannelMap,
    EyeChannels,
    propose_channel_map,
    refuse_scene_camera,
)
from gazescreen.trackers.tracker import TrackerError
from support.devices import LockstepClock, LslOutlet, watch_a_patient
from support.visits import conduct


def test_a_whole_session():
    clock = LockstepClock()
    driver = make_tracker("lsl://whole session", clock, STUDY_SCREEN)
    with closing(LslOutlet("whole session")) as outlet:
        watch_a_patient(driver, clock, lambda samples: outlet.send_samples(samples, driver))
        assessment = conduct(driver, clock)
    session = assessment.session
    assert (session.header.tracker.rate_hz, session.header.tracker.eyes) == (60, ("left", "right"))
    assert count_lost(session.samples) == 0
    assert len(assessment.ruling.scored) == 15


def test_a_sender_that_dies_raises_an_alarm_and_is_found_again():
    clock = LockstepClock()
    driver = make_tracker("lsl://flaky", clock, None)
    link = TrackerLink(driver, clock)

    def faults_over(seconds):
        for _ in range(round(10 * seconds)):
            clock.sleep_until(clock.now_s() + 0.1)
            link.read()
        return link.fault

    watch_a_patient(driver, clock, lambda samples: outlet.send_samples(samples, driver))
    with closing(link):
        with closing(outlet := LslOutlet("flaky")):
            link.connect()
            assert not faults_over(1)
        assert faults_over(0.9)
        with closing(outlet := LslOutlet("flaky")):
            clock.after_sleep, sending = lambda: None, clock.after_sleep
            faults_over(1.6)
            clock.after_sleep = sending
            assert not faults_over(0.5)


def labelled(*labels, **fields):
    return [Channel(label, **fields) for label in labels]


def test_real_producers_channels_are_proposed():
    tobii = propose_channel_map(
        labelled("left_x", "left_y", "left_pupil", "right_x", "right_y", "right_pupil")
    )
    assert tobii == ChannelMap(
        left=EyeChannels(x=0, y=1, pupil=2), right=EyeChannels(x=3, y=4, pupil=5)
    )
    bridge = propose_channel_map(
        labelled("FPOGX", "FPOGY", "FPOGV", "BPOGX", "BPOGY", "BPOGV", unit="percent")
    )
    assert bridge == ChannelMap(left=EyeChannels(x=3, y=4, valid=5))
    titta = [
        Channel(f"{name}.gaze_point.{eye}_eye", eye, kind)
        for eye in ("left", "right")
        for name, kind in (
            ("x.position_in_user_coordinates", "IntersectionX"),
            ("x", "ScreenX"),
            ("y", "ScreenY"),
            ("valid", "ValidFlag"),
        )
    ]
    assert propose_channel_map(titta).right == EyeChannels(x=5, y=6, valid=7)
    assert propose_channel_map(labelled("", "")) is None


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("pupil_capture", []),
        ("Phone_Neon Gaze", []),
        ("x", labelled("norm_pos_x", type="ScreenX", coordinate_system="world")),
    ],
)
def test_scene_camera_gaze_is_refused(name, channels):
    with pytest.raises(TrackerError, match="head-worn camera"):
        refuse_scene_camera(name, channels)


def test_pixels_need_the_screen_and_lost_gaze_is_invalid():
    channels = ChannelMap(left=EyeChannels(x=0, y=1), unit="pixels", y_points_up=True)
    rows = np.array([[480, 270], [-32768, -32768], [np.nan, np.nan]])
    samples = channels.to_samples(rows, STUDY_SCREEN)
    assert samples["gaze"][0, 0].tolist() == [0.25, 0.75]
    assert samples["valid"][:, 0].tolist() == [True, False, False]
    with pytest.raises(TrackerError, match="in pixels"):
        channels.to_samples(rows, None)
