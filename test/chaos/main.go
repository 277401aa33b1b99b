// Command chaos plays seeded schedules of edits and faults against Atoll on a local fleet, and checks what it did.
// docs/reference/faults.md says how to read its report.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/atoll-federation/atoll/test/chaos/internal/runner"
	"github.com/atoll-federation/atoll/test/chaos/internal/schedule"
)

const minLength = 10 * time.Second

func main() {
	var (
		seed   = flag.Uint64("seed", 0, "The first seed. 0: a random one.")
		seeds  = flag.Uint64("seeds", 1, "How many schedules to run, with seeds that count up.")
		length = flag.Duration("length", time.Minute, "How long each schedule is, without its start and its settling.")
		plant  = flag.String("plant", "",
			fmt.Sprintf("A fault to plant after the schedule, which must fail the run: one of %q.", runner.Plants))
		binDir = flag.String("programs", "bin", "The directory that has the controller-manager and the agent.")
		list   = flag.Bool("list", false, "Print the steps, and run nothing.")
		saved  = flag.String("check", "", "Check the record in the directory of a failed run again, and run nothing.")
	)
	flag.Parse()
	t := trial{seed: *seed, length: *length, plant: runner.Plant(*plant), binDir: *binDir, out: os.Stdout}
	if err := checkFlags(t, *seeds); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(2)
	}
	if *saved != "" {
		if err := t.checkSaved(*saved); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	if t.seed == 0 {
		t.seed = 1 + rand.Uint64N(1e6)
	}
	if *list {
		s := schedule.New(t.seed, t.length)
		fmt.Println("Seed", t.seed)
		for _, step := range slices.Concat(s.Opening, s.Steps) {
			fmt.Println(step.Action)
		}
		return
	}
	if !runSeeds(t, *seeds) {
		os.Exit(1)
	}
}

func checkFlags(t trial, seeds uint64) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is no flag: see -help", flag.Arg(0))
	case seeds == 0:
		return errors.New("-seeds is 0: give at least 1")
	case t.length < minLength:
		return fmt.Errorf("-length is %s, which is too short for one fault of each kind: give at least %s", t.length, minLength)
	case t.plant != "" && !slices.Contains(runner.Plants, t.plant):
		return fmt.Errorf("-plant is %q: give one of %q", t.plant, runner.Plants)
	default:
		return nil
	}
}

// runSeeds reports whether every schedule has passed. One that fails doesn't stop the rest.
func runSeeds(t trial, seeds uint64) bool {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var passed, failed []uint64
	for last := t.seed + seeds; t.seed < last && ctx.Err() == nil; t.seed++ {
		if err := t.run(ctx, nil); err != nil {
			fmt.Println(err)
			failed = append(failed, t.seed)
		} else {
			passed = append(passed, t.seed)
		}
	}
	if seeds > 1 {
		fmt.Printf("%d of %d schedules passed. Failed seeds: %v\n", len(passed), seeds, failed)
	}
	return uint64(len(passed)) == seeds
}
