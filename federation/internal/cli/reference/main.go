// Command reference writes the pages of docs/reference from the flags, the commands and the CRDs. Run it with
// make generate. It is here because only federation/ctl may import atollctl's commands.
//
// Its argument is a folder laid out as the repository is, whose deploy/crds it reads.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/commands"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: reference FOLDER")
		os.Exit(2)
	}
	if err := generate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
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
	folder := filepath.Join(root, "docs", "reference")
	return errors.Join(
		api.save(folder, "api.md"),
		managerPage(config.ManagerFlags()).save(folder, "controller-manager.md"),
		agentPage(config.AgentFlags()).save(folder, "member-agent.md"),
		commandsPage(commands.Root(&cli.Env{Program: cli.Program})).save(folder, "atollctl.md"),
	)
}
