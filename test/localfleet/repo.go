package localfleet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"
)

const atollModule = "github.com/atoll-federation/atoll"

// RepoRoot returns the root of the Atoll checkout that holds the working
// directory.
func RepoRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("finding the Atoll checkout: %w", err)
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		// The tool modules have go.mod files too.
		if data, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil && modfile.ModulePath(data) == atollModule {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is not inside a checkout of %s: change into one", start, atollModule)
		}
	}
}

// pinnedVersion returns the version of module that the go.mod in dir requires.
func pinnedVersion(dir, module string) (string, error) {
	path := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("finding the version of %s: %w", module, err)
	}
	file, err := modfile.ParseLax(path, data, nil)
	if err != nil {
		return "", fmt.Errorf("finding the version of %s: %w", module, err)
	}
	i := slices.IndexFunc(file.Require, func(r *modfile.Require) bool { return r.Mod.Path == module })
	if i < 0 {
		return "", fmt.Errorf("%s does not require %s", path, module)
	}
	return file.Require[i].Mod.Version, nil
}
