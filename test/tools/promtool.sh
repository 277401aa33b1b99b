#!/usr/bin/env bash
# Runs promtool: the one on PATH, else Debian's or Ubuntu's. That one is unpacked into the user's cache folder, which
# needs no root and starts no service.
set -euo pipefail

if command -v promtool >/dev/null; then
	exec promtool "$@"
fi

cached=${XDG_CACHE_HOME:-$HOME/.cache}/atoll/promtool
if [[ ! -x $cached ]]; then
	# Older releases have it in the server's package.
	package=$(apt-cache search --names-only '^(promtool|prometheus)$' 2>/dev/null | cut -d ' ' -f 1 | sort | tail -n 1) || true
	if [[ -z $package ]]; then
		echo "promtool, which checks the alert rules, is not on PATH: install Prometheus, or on Debian run apt-get update" >&2
		exit 1
	fi
	echo "Unpacking promtool from the package $package into $cached. This happens once." >&2
	mkdir -p "$(dirname "$cached")"
	stage=$(mktemp -d "$cached.XXXXXX")
	(
		trap 'rm -rf "$stage"' EXIT
		cd "$stage"
		apt-get download -qq "$package" >&2
		dpkg-deb --extract ./*.deb .
		mv usr/bin/promtool "$cached"
	)
fi
exec "$cached" "$@"
