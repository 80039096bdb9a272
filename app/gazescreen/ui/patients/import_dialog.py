"""The preview of a table of patients, before any of it is imported."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from gazescreen.ui.job_dialog import JobDialog
from gazescreen.ui.shell import Shell
from gazescreen.ui.table import Table
from gazescreen.ui.widgets import Label
from gazescreen.workspace.patient_table import TablePlan, carry_out


def preview_import(
    parent: QWidget, shell: Shell, plan: TablePlan, done: Callable[[], object]
) -> None:
    table: Table[str] = Table(("Patient", "To do", "Values"), (150, 100))
    table.setMinimumSize(900, 340)
    values = [(row, "; ".join(map(str, row.entered))) for row in plan.rows]
    table.set_rows([((row.after.id, row.action, text), text) for row, text in values])
    whole = Label("Choose a row to read all of it.", "muted")
    whole.setFixedHeight(3 * whole.fontMetrics().lineSpacing())
    table.chosen_changed.connect(lambda: whole.setText(table.chosen or ""))

    def finish(_: None) -> None:
        done()
        shell.say(plan.sentences(is_done=True))

    JobDialog(
        parent,
        shell,
        "Import these patients?",
        Label(plan.sentences()),
        table,
        whole,
        Label("In a blinded workspace, a diagnosis shows that patient's results.", "muted"),
        verb="Import all",
        prepare=lambda: lambda _: carry_out(shell.workspace, plan),
        done=finish,
    )
