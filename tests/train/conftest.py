import importlib.util

# The training tests need the train extra, which CI installs.
collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]
