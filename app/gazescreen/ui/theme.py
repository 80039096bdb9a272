"""One calm look. Blue and orange stay apart for colour-blind readers, and words back them up."""

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

INK = "#1c2630"
MUTED = "#566573"
LINE = "#d3dae1"
WASH = "#f2f5f7"
PAPER = "#ffffff"
ACCENT = "#12606e"
BLUE = "#0a66b0"
ORANGE = "#b8500a"
GREY = "#7c8894"
NOTICE = "#fff3d6"
ALARM = "#9c2a00"
EYE_COLOURS = {"left": BLUE, "right": ORANGE, "combined": INK}
GROUP_COLOURS = {"MDD": BLUE, "BD": ORANGE, "control": GREY}
BODY_PX = 14

_STYLE = f"""
QLabel[role=title] {{ font-size: 22px; font-weight: 600; }}
QLabel[role=heading] {{ font-size: 16px; font-weight: 600; }}
QLabel[role=muted] {{ color: {MUTED}; }}
QLabel[role=notice] {{ background: {NOTICE}; border-radius: 6px; padding: 8px 12px; }}
QLabel[role=alarm] {{
    background: {ALARM}; color: white; font-weight: 600; border-radius: 6px; padding: 8px 12px;
}}
QLabel[role=mark] {{
    background: {INK}; color: white; font-weight: 600; border-radius: 4px; padding: 4px 10px;
}}
QLabel[role=step] {{ color: {MUTED}; padding: 4px 6px; }}
QLabel[role=current] {{ background: #d3e7ea; font-weight: 600; padding: 4px 6px; }}
QDialog {{ border: 1px solid {GREY}; }}
QFrame[role=card] {{ background: {PAPER}; border: 1px solid {LINE}; border-radius: 8px; }}
QPushButton {{
    background: {PAPER}; border: 1px solid #aab5bf; border-radius: 6px; padding: 7px 14px;
    outline: none;
}}
QPushButton:hover {{ background: #e6eef0; }}
QPushButton[role=primary] {{
    background: {ACCENT}; border-color: {ACCENT}; color: white; font-weight: 600;
}}
QPushButton[role=primary]:hover {{ background: #0d4d59; }}
QPushButton:focus {{ border: 3px solid #e0a100; padding: 5px 12px; }}
QPushButton:disabled {{ background: {WASH}; border-color: {LINE}; color: {GREY}; }}
QFrame[role=bar] {{ background: {INK}; }}
QFrame[role=bar] QLabel {{ color: white; font-size: 17px; font-weight: 600; }}
QFrame[role=bar] QLabel[role=place] {{ color: #d5dde4; font-size: 13px; font-weight: 400; }}
QPushButton[role=tab] {{ background: transparent; border-color: transparent; color: #d5dde4; }}
QPushButton[role=tab]:checked {{ background: #3a4a59; color: white; }}
QPushButton[role=tab]:focus {{ border-color: #e0a100; }}
QLineEdit, QPlainTextEdit {{
    background: {PAPER}; border: 1px solid #aab5bf; border-radius: 4px; padding: 4px;
}}
QLineEdit:focus, QPlainTextEdit:focus, QTableView:focus {{ border-color: {ACCENT}; }}
QLineEdit:disabled {{ background: {WASH}; border-color: {LINE}; }}
QComboBox, QAbstractSpinBox {{ min-height: 26px; }}
QAbstractSpinBox QLineEdit {{ border: none; padding: 0; }}
QTableView {{ background: {PAPER}; border: 1px solid {LINE}; outline: none; }}
QTableView::item {{ padding: 0 6px; }}
QTableView::item:selected {{ background: #d3e7ea; color: {INK}; }}
QHeaderView::section {{
    background: {PAPER}; color: {MUTED}; border: none; border-bottom: 1px solid {LINE};
    padding: 6px 9px;
}}
QTabWidget::pane {{ border: none; border-top: 1px solid {LINE}; }}
QTabBar::tab {{ padding: 9px 18px; color: {MUTED}; border-bottom: 3px solid transparent; }}
QTabBar::tab:selected {{ color: {INK}; border-bottom-color: {ACCENT}; }}
QTabBar::tab:selected:focus {{ border-bottom-color: #e0a100; }}
QProgressBar {{ background: {LINE}; border: none; border-radius: 4px; max-height: 8px; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 4px; }}
QScrollArea {{ border: none; }}
"""


def font(size_px: int = BODY_PX, *, bold: bool = False) -> QFont:
    """Unhinted, so that text breaks at the same words on screen and on paper."""
    chosen = QFont()
    chosen.setPixelSize(size_px)
    chosen.setBold(bold)
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return chosen


def tint(colour: str, opacity: float) -> QColor:
    tinted = QColor(colour)
    tinted.setAlphaF(opacity)
    return tinted


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    # A whole palette of our own, so that a dark desktop cannot leave pale text on white.
    palette = QPalette(QColor(PAPER), QColor(WASH))
    roles = QPalette.ColorRole
    for role in (roles.WindowText, roles.Text, roles.ButtonText):
        palette.setColor(role, QColor(INK))
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(GREY))
    palette.setColor(roles.Highlight, QColor(ACCENT))
    palette.setColor(roles.HighlightedText, QColor(PAPER))
    palette.setColor(roles.PlaceholderText, QColor(MUTED))
    application.setPalette(palette)
    body = application.font()
    body.setPixelSize(BODY_PX)
    application.setFont(body)
    application.setStyleSheet(_STYLE)
