#!/usr/bin/env bash
# check.sh accepts a small tree that is in order, and names each kind of mistake that is made in it.
set -euo pipefail
tree=$TEST_TMPDIR/tree
page=docs/adapter-rules.md pending=tests/rules/pending.txt tests=emu/any/some_test.cc
status=0

make_tree() {
  rm -rf "$tree"
  mkdir -p "$tree"/{docs,tests/rules,emu/any,dropin}
  printf '| %s | Text |\n' QP-1 RC-1 RC-10 MR-3 >"$tree/$page"
  printf '## Where the emulator falls short\n| MR-3 | Text |\n' >>"$tree/$page"
  printf '# A comment.\nMR-3\n' >"$tree/$pending"
  echo '// QP-1, MR-3. SRQ-POST-2 and EP-CM-9 are ids of another kind.' >"$tree/dropin/code.cc"
  cat >"$tree/$tests" <<'END'
// QP-1. A comment of
// two lines.
TEST(Suite, CitesAbove) { Run(); }

TEST_F(Suite, CitesWithin) {
  Run();  // RC-1
}

TEST_F(Suite, RC10_CitesByName) { Run(); }
END
}

# expect MESSAGE FILE SED_SCRIPT: after that edit, the check fails with that message.
expect() {
  local output
  make_tree
  sed -i "$3" "$tree/$2"
  if output=$(tests/rules/check.sh "$tree") || [[ $output != *"$1"* ]]; then
    echo "after '$3' on $2, expected a failure with \"$1\", and got: $output"
    status=1
  fi
}

make_tree
tests/rules/check.sh "$tree"

expect "$page:1: QP-1 has no test" $tests 's/QP-1//'
expect 'RC-1 has no test' $tests 's/RC-1//'
expect 'RC-10 has no test' $tests 's/RC10_//'
expect 'QP-1 has no test' $tests 's/^TEST(Suite, CitesAbove)/void Helper()/'
expect 'QP-1 has no test' $tests 's/CitesAbove/DISABLED_&/'
expect 'RC-1 has no test' $tests 's/^TEST_F(Suite, CitesWithin)/void Helper()/'
expect 'MR-3 has no test' $pending '/MR-3/d'

expect 'dropin/code.cc:1: CM-7 is not a rule' dropin/code.cc 's/QP-1/CM-7/'
expect "$tests:9: RC-11 is not a rule" $tests 's/RC10_/RC11_/'
expect 'QP-1 is not a rule' $page '/QP-1/d'
expect 'QP-1 is defined twice' $page '/QP-1/p'
expect 'XRC-1 is of a family' $page '1i| XRC-1 | Text |'

expect "$pending:3: MR-4 is not a rule" $pending '2aMR-4'
expect "MR-3 is pending, but has a test at $tests:3" $tests 's/QP-1/&, MR-3/'
expect "MR-3 is pending, but $page says that it holds" $page 6d
exit "$status"
