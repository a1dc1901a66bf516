def pytest_runtest_logreport(report):
    """A boot takes many minutes, so a failure is told at once."""
    if report.failed:
        print(f"\n{report.longreprtext}\n{report.capstdout[-1000:]}")
