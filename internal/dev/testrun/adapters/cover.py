"""Runs a script under coverage.py, if that is installed, and writes the report beside this file."""
import os
import runpy
import sys

here = os.path.dirname(__file__)
sys.argv.pop(0)
sys.path[0] = os.getcwd()
try:
    import coverage
except ImportError:
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.exit()

measure = coverage.Coverage(data_file=None, source=["."])
measure.start()
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    measure.stop()
    measure.xml_report(outfile=os.path.join(here, "cover.xml"), ignore_errors=True)
