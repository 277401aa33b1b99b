// Command gendocs generates the pages in docs/reference from the CRDs, atollctl's commands, and the flags of the
// controller-manager and the agent. Run it with make generate.
//
// Its argument is a directory with the layout of the repository. It reads deploy/crds and writes docs/reference there.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/atoll-federation/atoll/federation/agent"
	"github.com/atoll-federation/atoll/federation/ctl"
	"github.com/atoll-federation/atoll/federation/manager"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: gendocs DIRECTORY")
		os.Exit(2)
	}
	if err := generate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "gendocs:", err)
		os.Exit(1)
	}
}

func generate(root string) error {
	kinds, err := readKinds(os.DirFS(filepath.Join(root, "deploy", "crds")))
	if err != nil {
		return err
	}
	api, err := apiPage(kinds)
	if err != nil {
		return err
	}
	dir := filepath.Join(root, "docs", "reference")
	return errors.Join(
		api.save(dir, "api.md"),
		managerPage(manager.Flags()).save(dir, "controller-manager.md"),
		agentPage(agent.Flags()).save(dir, "member-agent.md"),
		commandsPage(ctl.NewCommand()).save(dir, "atollctl.md"),
	)
}
