#!/usr/bin/env bash
# Checks the alert rules, runs their tests, and parses the dashboard's queries.
set -euo pipefail
cd "$(dirname "$0")/../.."

# promtool reads queries only as rules.
queries=$(mktemp)
trap 'rm -f "$queries"' EXIT
awk '
	BEGIN { print "groups:\n- name: dashboard\n  rules:" }
	$1 == "\"expr\":" {
		sub(/^ */, ""); sub(/,$/, ""); gsub(/\$__[a-z_]+/, "5m")
		print "  - {record: line_" NR ", " $0 "}"
	}' deploy/chart/files/dashboard.json >"$queries"

test/tools/promtool.sh check rules deploy/chart/files/alerts.yaml "$queries"
test/tools/promtool.sh test rules test/deploy/testdata/alerts_test.yaml
