package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

var cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.+)$`)

// describeOrigin returns what all results of this process share. The date and Kubernetes' version are a scenario's own.
func describeOrigin(ctx context.Context, command string) (report.Origin, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return report.Origin{}, fmt.Errorf("the benchmarks need Linux, whose /proc tells a process's memory: %w", err)
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return report.Origin{}, err
	}
	o := report.Origin{
		Command:  command,
		Commit:   "unknown",
		Go:       runtime.Version(),
		Hardware: report.Hardware{CPU: runtime.GOARCH, Cores: runtime.NumCPU(), MemoryMiB: int(*memory.MemTotalBytes >> 20)},
	}
	// Some architectures name no model, and an unpacked archive has no commit.
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := cpuModel.FindSubmatch(info); match != nil {
			o.Hardware.CPU = string(match[1])
		}
	}
	if commit, err := exec.CommandContext(ctx, "git", "rev-parse", "--short", "HEAD").Output(); err == nil {
		o.Commit = strings.TrimSpace(string(commit))
		// Only code counts: results and docs don't affect what is measured.
		changes, err := exec.CommandContext(ctx, "git", "status", "--porcelain", "--", ":/*.go", ":/go.mod",
			":/deploy/crds").Output()
		if err != nil || len(changes) > 0 {
			o.Commit += "-dirty"
		}
	}
	return o, nil
}
