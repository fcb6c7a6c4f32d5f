"""What people did: standard tests, transfers, gait, repetitions and range of motion."""

from bonecast.report.cohort import cohort_table, compare_visits
from bonecast.report.report import Report, make_report
from bonecast.report.saved import report_on

__all__ = ["Report", "cohort_table", "compare_visits", "make_report", "report_on"]
