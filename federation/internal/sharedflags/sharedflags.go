// Package sharedflags defines and checks the flags that the controller-manager and the agent both have.
package sharedflags

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/leader"
)

const maxMemberWorkers = 1000

// Parse reads the arguments after a program's name.
func Parse(f *pflag.FlagSet, args []string) error {
	if err := f.Parse(args); err != nil {
		return err
	}
	if f.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: there are only flags, and a boolean one is set as --flag=false", f.Arg(0))
	}
	return nil
}

// Faults collects every flag that is wrong, not only the first.
type Faults []error

// Require notes a fault unless ok.
func (f *Faults) Require(ok bool, format string, args ...any) {
	if !ok {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

// RequireValid notes what a validation found.
func (f *Faults) RequireValid(flag, value string, faults []string) {
	f.Require(len(faults) == 0, "--%s=%q: %s", flag, value, strings.Join(faults, "; "))
}

// RequirePositive notes a number that is not more than 0.
func (f *Faults) RequirePositive(flag string, value float64) {
	f.Require(value > 0, "--%s must be more than 0", flag)
}

// Err returns nil if there are none.
func (f Faults) Err() error {
	return errors.Join(f...)
}

// AddMembers defines how members are probed and written to.
func AddMembers(f *pflag.FlagSet, c *cluster.Options, d *delivery.Options) {
	f.DurationVar(&c.MonitorPeriod, "cluster-monitor-period", 5*time.Second, "How often a member is probed.")
	f.DurationVar(&c.HealthTimeout, "cluster-health-timeout", 3*time.Second, "How long a probe may take. One that outlasts the period delays the next.")
	f.IntVar(&c.Thresholds.Failure, "cluster-failure-threshold", 3, "Failed probes in a row that end a member's readiness.")
	f.IntVar(&c.Thresholds.Success, "cluster-success-threshold", 1, "Passed probes in a row that make a member Ready.")
	f.DurationVar(&c.ZoneRefreshPeriod, "zone-refresh-period", time.Minute, "How often a member's version and nodes are read.")
	f.Float32Var(&c.QPS, "member-qps", 200, "Requests a second to a member, probes aside, and to the host for a Pull member's Works.")
	f.IntVar(&c.Burst, "member-burst", 400, "Such requests in a burst.")
	f.IntVar(&d.Workers, "member-workers", 8, "Bundles that are applied to a member at once. A quarter of that number, rounded down, is used only while an edit or a repair waits.")
}

// CheckMembers checks the flags of AddMembers.
func (f *Faults) CheckMembers(c cluster.Options, d delivery.Options) {
	f.RequirePositive("cluster-monitor-period", c.MonitorPeriod.Seconds())
	f.RequirePositive("cluster-health-timeout", c.HealthTimeout.Seconds())
	f.RequirePositive("cluster-failure-threshold", float64(c.Thresholds.Failure))
	f.RequirePositive("cluster-success-threshold", float64(c.Thresholds.Success))
	f.RequirePositive("zone-refresh-period", c.ZoneRefreshPeriod.Seconds())
	f.RequirePositive("member-qps", float64(c.QPS))
	f.RequirePositive("member-burst", float64(c.Burst))
	f.RequirePositive("member-workers", float64(d.Workers))
	f.Require(d.Workers <= maxMemberWorkers, "--member-workers must be at most %d", maxMemberWorkers)
}

// Process is how a replica is elected, and what it shows of itself.
type Process struct {
	LeaderElect bool
	Election    leader.Timings

	HTTPAddress string
	Profiling   bool
	Verbosity   int
	Version     bool
	Help        bool
}

// AddProcess defines the flags of a Process that serves on address by default.
func AddProcess(f *pflag.FlagSet, p *Process, address string) {
	f.BoolVar(&p.LeaderElect, "leader-elect", true, "Work only while holding the Lease. Turn it off only for a single replica.")
	f.DurationVar(&p.Election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long the other replicas wait for a silent leader, in whole seconds.")
	f.DurationVar(&p.Election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew the Lease before it stops working.")
	f.DurationVar(&p.Election.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "How often the Lease is renewed or tried for.")

	f.StringVar(&p.HTTPAddress, "http-address", address, "Where /healthz, /readyz and /metrics are served, without authentication. Empty: nowhere.")
	f.BoolVar(&p.Profiling, "profiling", false, "Also serve /debug/pprof/.")
	f.IntVarP(&p.Verbosity, "v", "v", 0, "Log level: 1 adds the transitions of sources on the host, 2 every write and failure, 6 every request.")
	f.BoolVar(&p.Version, "version", false, "Print the version and exit.")
	f.BoolVarP(&p.Help, "help", "h", false, "Print this help and exit.")
}

// CheckProcess checks the flags of AddProcess.
func (f *Faults) CheckProcess(p Process) {
	f.RequirePositive("leader-elect-retry-period", p.Election.RetryPeriod.Seconds())
	f.Require(p.Verbosity >= 0, "-v must be 0 or more")
	if e := p.Election; p.LeaderElect {
		// A Lease holds whole seconds, so the other replicas would wait less than the leader thinks.
		f.Require(e.LeaseDuration%time.Second == 0, "--leader-elect-lease-duration (%s) must be whole seconds", e.LeaseDuration)
		f.Require(e.LeaseDuration > e.RenewDeadline, "--leader-elect-lease-duration (%s) must be longer than --leader-elect-renew-deadline (%s)", e.LeaseDuration, e.RenewDeadline)
		f.Require(e.RenewDeadline.Seconds() > leaderelection.JitterFactor*e.RetryPeriod.Seconds(),
			"--leader-elect-renew-deadline (%s) must be more than %v times --leader-elect-retry-period (%s)", e.RenewDeadline, leaderelection.JitterFactor, e.RetryPeriod)
	}
	if p.HTTPAddress == "" {
		f.Require(!p.Profiling, "--profiling needs --http-address")
	} else {
		_, _, err := net.SplitHostPort(p.HTTPAddress)
		f.Require(err == nil, "--http-address=%q must be host:port, such as 127.0.0.1:10253 or :10253", p.HTTPAddress)
	}
}
