#!/usr/bin/env bash
# Runs the tests that every change must pass, which are more than plain `cargo test` runs.
#
#   ci/test.sh          all but the long tests
#   ci/test.sh --long   only the long tests, for which CI has no time
set -euo pipefail

# These take from half a minute to five minutes each, while four tests share two cores.
long=(
  chainsaw::explore::a_kuttl_test_finds_a_race
  cleanup::two_runs_of_500_cases_share_no_namespace
  defects::ignoring_the_missing_template_hangs_every_job_that_comes_before_it
  explore::a_deletion_that_a_relist_hides_is_found
  explore::a_leak_is_found
  explore::a_pause_in_place_of_a_wait_is_found_and_our_own_delay_fails_no_step
  explore::a_write_that_is_never_repeated_is_one_finding_whose_file_fails_until_it_is_mended
  explore::disturbances::a_pair_is_shrunk_to_the_conflict_that_leaves_a_field_wrong
  explore::disturbances::a_replicated_system_is_tried_under_a_failover
  explore::every_plan_passes_on_the_correct_systems
  explore::inputs::a_result_that_depends_on_what_another_object_has_been_is_found
  explore::inputs::an_object_that_is_passed_over_in_silence_is_found
  explore::inputs::two_crashes_are_two_findings_and_each_is_shrunk
  explore::inputs::what_an_earlier_spec_leaves_behind_is_found
  explore::search::the_pods_of_a_job_share_the_plans_and_their_logs_merge_into_one_finding
  idle_connections::a_write_after_a_long_step_is_sent_on_a_new_connection
  limits::a_large_each_needs_few_open_files
  properties::what_was_created_matches_its_own_manifest
)

if [[ $* && $* != --long ]]; then
  echo 'usage: ci/test.sh [--long]' >&2
  exit 2
fi

# The tests make many cases fail on purpose, and none of those is to be annotated.
unset GITHUB_ACTIONS

cargo test --locked --no-run
# `--skip` matches parts of names, and is silent if that takes no test or a second one.
listed=$(cargo test --locked --test e2e -- --list --ignored)
for name in "${long[@]}"; do
  if [[ $(grep -F "$name" <<<"$listed") != "$name: test" ]]; then
    echo "ci/test.sh lists $name, which must match exactly one ignored test of the target e2e" >&2
    exit 1
  fi
done
# On a new machine the downloads would otherwise count against the first tests' timeouts.
"${CARGO_TARGET_DIR:-target}/debug/seaworthy" fetch --kubernetes 1.34 --kubernetes 1.30 --kubernetes 1.21

if [[ $* ]]; then
  exec cargo test --locked --test e2e -- --ignored --exact "${long[@]}"
fi

status=0
cargo test --locked --no-fail-fast || status=$?
# In the target `suites`, an ignored test is a row that this provider skips, so it is left out.
cargo test --locked --no-fail-fast --lib --test offline --test e2e --test library \
  -- --ignored --skip kind_docker:: --skip kind_nodes:: --skip jmespath::compliance:: \
  --skip ::peer_ "${long[@]/#/--skip=}" || status=$?
printf 'NOT RUN: %s; run ci/test.sh --long\n' "${long[@]}"
exit "$status"
