package commands

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

func TestHelpNamesTheDefaultCluster(t *testing.T) {
	flags := Root(&cli.Env{Program: cli.Program}).PersistentFlags()
	for flag, want := range map[string]string{
		"kubeconfig": "Defaults to $KUBECONFIG",
		"context":    "Defaults to the current context",
	} {
		if usage := flags.Lookup(flag).Usage; !strings.Contains(usage, want) {
			t.Errorf("the help of --%s is %q, want it to contain %q", flag, usage, want)
		}
	}
}
