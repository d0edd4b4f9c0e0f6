import os
import sys

from django.core import management

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
management.execute_from_command_line(sys.argv)
