exports_files(["report.sh"])
