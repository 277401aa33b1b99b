// Package version says which build of Atoll this is.
package version

import "runtime/debug"

// stamped is set by the linker in `make build`.
var stamped string

// String returns the stamped version, else the one that Go recorded, else "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
