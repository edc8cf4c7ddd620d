# shellcheck shell=bash
# Sourced by tests that are scripts. Bazel knows only passing and failing, so what is skipped has to
# be in the test's report, where ci/test reads it.

reported_cases=''

# report_case NAME [failure|skipped MESSAGE]. The texts must need no escaping in XML.
report_case() {
  reported_cases+="<testcase name=\"$1\">${2:+<$2 message=\"$3\"/>}</testcase>"$'\n'
  [[ -z ${XML_OUTPUT_FILE:-} ]] ||
    printf '<testsuites><testsuite name="%s">\n%s</testsuite></testsuites>\n' \
      "$TEST_TARGET" "$reported_cases" >"$XML_OUTPUT_FILE"
}

# skip REASON: ends a test that cannot run here. With no report to say so, that is a failure.
skip() {
  echo "skipped: $1" >&2
  report_case "$(basename "$0")" skipped "$1"
  [[ -n ${XML_OUTPUT_FILE:-} ]] || exit 77
  exit 0
}
