# A test runs the commands in this page.
exports_files(["faults.md"])
